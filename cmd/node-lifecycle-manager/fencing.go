package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/commands"
)

// fencingCommands are the commands that only fencing has.
func fencingCommands() []*cobra.Command {
	return []*cobra.Command{newFenceCommand(), newDrillCommand(), newRepairCommand()}
}

func newFenceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fence [NODE...] [-l SELECTOR] [--confirmed-off]",
		Short: "Confirm that silent nodes are powered off, so that their pods can start elsewhere",
		Long: `Confirm that silent nodes are powered off, so that their pods can start elsewhere.

The pods are deleted by force, even during a pause. If a machine still runs, two pods may
write to one volume and ruin it. See for yourself that it is off, and will stay so.

Without --confirmed-off, it only shows what would be deleted. It exits with 0 only once
every node is fenced.`,
		Example: `  node-lifecycle-manager fence -l rack=7
  node-lifecycle-manager fence -l rack=7 --confirmed-off --reason "the rack's breaker has tripped"`,
	}
	flags := addOperatorFlags(command)
	nodes := addNodeFlags(command)
	var request commands.FenceRequest
	confirmed := command.Flags().Bool("confirmed-off", false,
		"Say that you have seen that every one of these machines is off.")
	command.Flags().StringVar(&request.Reason, "reason", "", "How you know, for the event and the history.")
	command.Flags().BoolVar(&request.Force, "force", false,
		"Fence a node even if its fence device says On, or its kubelet answers.")

	command.RunE = func(command *cobra.Command, args []string) error {
		request.Reason = strings.TrimSpace(request.Reason)
		if len(request.Reason) > commands.LongestFenceReason {
			return fmt.Errorf("invalid --reason: want at most %d bytes", commands.LongestFenceReason)
		}
		if len(args) == 0 && !command.Flags().Changed("selector") {
			return errors.New("nothing is done: name the nodes, or select them with -l")
		}
		reader, selected, err := connectAndSelect(command, flags, nodes, args)
		if err != nil {
			return err
		}
		if len(selected) > commands.MostNodesToFence {
			return fmt.Errorf("nothing is done: that is %d nodes, and the limit is %d",
				len(selected), commands.MostNodesToFence)
		}
		request.Nodes = sets.List(selected)
		operator := &commands.Operator{Reader: reader, Say: sayer(command), Warn: warner(command)}
		if !*confirmed {
			return operator.PreviewFence(command.Context(), request)
		}
		return operator.ConfirmOff(command.Context(), request)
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
		Short: "Start the repair of a node, or with --reset have a node checked anew",
		Long: `Start the repair of a node, or with --reset have a node checked anew.

The node must follow a policy with a repair block. It is tainted and drained, and then the
policy's steps are taken from the first until it is healthy. A cordon does not delay this
repair. The command returns once the leader has begun; status NODE shows how it goes on.`,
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
