package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/commands"
)

func newFenceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fence NODE --confirmed-off",
		Short: "Give your word that a silent node's machine is off, so that its pods and volumes are released",
		Long: `Give your word that a silent node's machine is off, so that its pods and volumes are released.

Its pods are deleted by force, even during a pause. If the machine still runs, two pods
may write to one volume and ruin it. See for yourself that it is off, and will stay so.`,
		Example: "  node-lifecycle-manager fence worker-7 --confirmed-off",
		Args:    cobra.ExactArgs(1),
	}
	flags := addOperatorFlags(command)
	confirmed := command.Flags().Bool("confirmed-off", false, "Say that you have seen that the machine is off. Required.")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*confirmed {
			return errors.New("nothing is done: this command switches nothing off; once you have seen that the machine is off, add --confirmed-off")
		}
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		confirmer := commands.Confirmer{Reader: reader, Say: sayer(command), Warn: warner(command)}
		return confirmer.ConfirmOff(command.Context(), strings.TrimPrefix(args[0], "node/"))
	}
	return command
}
