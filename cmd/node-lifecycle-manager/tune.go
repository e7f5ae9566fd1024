package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/tune"
)

func newTuneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "tune",
		Short:   "Show the real gaps between heartbeats, and recommend a grace period",
		Example: "  node-lifecycle-manager tune --try 25s,35s",
		Args:    cobra.NoArgs,
	}
	flags := addOperatorFlags(command)
	format := addOutputFlag(command)
	candidates := command.Flags().DurationSlice("try", nil,
		"Further grace periods to count the false alarms of, such as 25s,35s.")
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
			return errors.New("no manager is leading, so nothing is measured; " +
				"a dry run has the metric node_lifecycle_manager_heartbeat_gap_seconds")
		}
		if report.Heartbeats == nil {
			return errors.New("the leader's status has no measurements: " +
				"there are no nodes, or the leader has not written it; see the status command")
		}
		warn := warner(command)
		for _, warning := range report.Warnings {
			warn(warning)
		}
		return format.Print(command.OutOrStdout(), tune.Advise(&report.Status, report.Now, *candidates))
	}
	return command
}
