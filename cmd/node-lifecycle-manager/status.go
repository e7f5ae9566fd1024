package main

import "github.com/spf13/cobra"

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show what the leader sees, what was hit, what comes next, and what holds it back",
		Args:  cobra.MaximumNArgs(1),
	}
	flags, format := addOperatorFlags(command.Flags()), addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		report, err := reader.Read(command.Context())
		if err == nil && len(args) == 1 {
			err = reader.Focus(command.Context(), report, args[0])
		}
		if err != nil {
			return err
		}
		reader.AddImpact(command.Context(), report)
		return format.Print(command.OutOrStdout(), report)
	}
	return command
}
