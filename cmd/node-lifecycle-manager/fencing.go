package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/commands"
)

// fencingCommands are the commands that only fencing has.
func fencingCommands() []*cobra.Command {
	return []*cobra.Command{newFenceCommand(), newDrillCommand(), newRepairCommand()}
}

func newFenceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fence NODE --confirmed-off",
		Short: "Confirm that a silent node's machine is off, so that its pods and volumes are released",
		Long: `Confirm that a silent node's machine is off, so that its pods and volumes are released.

Its pods are deleted by force, even during a pause. If the machine still runs, two pods
may write to one volume and ruin it. See for yourself that it is off, and will stay so.
It exits with 0 only once the node is released.`,
		Example: "  node-lifecycle-manager fence worker-7 --confirmed-off",
		Args:    cobra.ExactArgs(1),
	}
	flags := addOperatorFlags(command)
	confirmed := command.Flags().Bool("confirmed-off", false, "Say that you have seen that the machine is off. Required.")
	force := command.Flags().Bool("force", false, "Release the node even if its fence device says On, or its kubelet answers.")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*confirmed {
			return errors.New("nothing is done: this command switches nothing off; " +
				"once you have seen that the machine is off, add --confirmed-off")
		}
		operator, err := newOperator(command, flags)
		if err != nil {
			return err
		}
		return operator.ConfirmOff(command.Context(), strings.TrimPrefix(args[0], "node/"), *force)
	}
	return command
}

func newDrillCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drill NODE",
		Short: "Switch a drained node's machine off and on, to show that its fence devices are the right ones",
		Long: `Switch a drained node's machine off and on, to show that its fence devices are the right ones.

The drill passes, with exit code 0, if that node and no other falls silent, and returns with
a new boot ID. A device that reports its node's UUID needs none; any other counts only after one.
If the devices are miswired, a drill cuts the power of another machine.`,
		Example: "  kubectl drain worker-7 --ignore-daemonsets && node-lifecycle-manager drill worker-7",
		Args:    cobra.ExactArgs(1),
	}
	flags := addOperatorFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		operator, err := newOperator(command, flags)
		if err != nil {
			return err
		}
		return operator.Drill(command.Context(), strings.TrimPrefix(args[0], "node/"))
	}
	return command
}

func newRepairCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "repair NODE",
		Short: "Start the repair of a node, or with --reset have one check its node anew",
		Long: `Start the repair of a node, or with --reset have one check its node anew.

The node must follow a policy with a repair block. It is tainted and drained, and then the
policy's steps are taken from the first until it is healthy. A cordon does not hold this repair
back. The command returns once the leader has begun; status NODE shows how it goes on.`,
		Example: "  node-lifecycle-manager repair gpu-7\n  node-lifecycle-manager repair gpu-7 --reset",
		Args:    cobra.ExactArgs(1),
	}
	flags := addOperatorFlags(command)
	reset := command.Flags().Bool("reset", false,
		"Forget the steps taken. The node returns to service if it is healthy, and is repaired again if not.")
	command.RunE = func(command *cobra.Command, args []string) error {
		operator, err := newOperator(command, flags)
		if err != nil {
			return err
		}
		return operator.Repair(command.Context(), strings.TrimPrefix(args[0], "node/"), *reset)
	}
	return command
}

func newOperator(command *cobra.Command, flags *operatorFlags) (*commands.Operator, error) {
	reader, err := flags.connect()
	if err != nil {
		return nil, err
	}
	return &commands.Operator{Reader: reader, Say: sayer(command), Warn: warner(command)}, nil
}
