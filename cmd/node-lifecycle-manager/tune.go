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
	flags, format := addOperatorFlags(command), addOutputFlag(command)
	also := command.Flags().DurationSlice("try", nil, "Further grace periods to count the false alarms of, such as 25s,35s.")
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, _ []string) error {
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		report, err := reader.Read(command.Context())
		switch {
		case err != nil:
			return err
		case !report.Leading:
			return errors.New("no manager is leading, so nothing is measured; a dry run has the metric node_lifecycle_manager_heartbeat_gap_seconds")
		case report.Heartbeats == nil:
			return errors.New("the leader's status has no measurements: there are no nodes, or it is of an older release; see the status command")
		}
		for _, warning := range report.Warnings {
			warner(command)(warning)
		}
		return format.Print(command.OutOrStdout(), tune.Advise(&report.Status, report.Now, *also))
	}
	return command
}
