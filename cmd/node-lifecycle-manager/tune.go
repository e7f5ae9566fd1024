package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/tune"
)

func newTuneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tune",
		Short: "Show the real gaps between heartbeats, and recommend a grace period",
		Long: `Show the real gaps between heartbeats, and recommend a grace period.

The grace period is how long a node may send no heartbeat before it is marked Unknown. A short one
finds dead nodes sooner; too short a one marks healthy nodes. This command shows what the running
manager has measured, and how often each grace period would have been wrong. It changes nothing.`,
		Example: "  node-lifecycle-manager tune --try 25s,35s",
		Args:    cobra.NoArgs,
	}
	flags := addOperatorFlags(command)
	format := addOutputFlag(command)
	candidates := command.Flags().DurationSlice("try", nil,
		"More grace periods to compare, such as 25s,35s.")
	command.ValidArgsFunction = cobra.NoFileCompletions

	command.RunE = func(command *cobra.Command, _ []string) error {
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		report, err := reader.Read(command.Context())
		if err != nil {
			return err
		}
		if !report.Leading {
			return errors.New("no manager is leading, so no heartbeats are measured; start one, " +
				"or with --dry-run read its metric node_lifecycle_manager_heartbeat_gap_seconds")
		}
		if report.Heartbeats == nil {
			return errors.New("the manager has reported no measurements: " +
				"there are no nodes, or it cannot write its status; run `node-lifecycle-manager status`")
		}
		warn := warner(command)
		for _, warning := range report.Warnings {
			warn(warning)
		}
		return format.Print(command.OutOrStdout(), tune.Advise(&report.Status, report.Now, *candidates))
	}
	return command
}
