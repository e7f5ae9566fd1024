package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
)

func newHistoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "history [NODE...] [-l SELECTOR] [--since DURATION]",
		Short:   "Show what has happened, across restarts and changes of leader",
		Example: "  node-lifecycle-manager history -l rack=7 --since 2h",
	}
	flags := addOperatorFlags(command)
	nodes := addNodeFlags(command)
	format := addOutputFlag(command)
	since := command.Flags().Duration("since", 0,
		"Show only what is at most so old, such as 2h. The default is all that is kept.")

	command.RunE = func(command *cobra.Command, args []string) error {
		if *since < 0 {
			return fmt.Errorf("invalid --since %q: want a duration above 0, such as 2h", *since)
		}
		reader, selected, err := connectAndSelect(command, flags, nodes, args)
		if err != nil {
			return err
		}
		history, err := reader.ReadHistory(command.Context(), selected, *since)
		if err != nil {
			return err
		}
		// Whoever names one node wants each of its entries.
		if len(args) == 1 && *format == output.Table {
			*format = output.Wide
		}
		return format.Print(command.OutOrStdout(), history)
	}
	return command
}
