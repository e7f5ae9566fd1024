package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/status"
)

func newPauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pause --for DURATION --reason TEXT",
		Short: "Stop NoExecute tainting and all pod deletions for a while",
		Args:  cobra.NoArgs,
	}
	flags := addOperatorFlags(command.Flags())
	length := command.Flags().Duration("for", 0, "How long the pause lasts, 24h at most. It replaces any pause that is running.")
	reason := command.Flags().String("reason", "", "Why, for whoever finds it in status, events and logs.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *length <= 0 || *length > records.LongestPause {
			return fmt.Errorf("invalid --for %q: want a duration above 0 and up to 24h, such as 30m", *length)
		}
		if *reason = strings.TrimSpace(*reason); *reason == "" || len(*reason) > records.LongestReason {
			return fmt.Errorf("invalid --reason: want some text, of at most %d bytes", records.LongestReason)
		}
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		return pause(command, reader, *length, *reason)
	}
	return command
}

func pause(command *cobra.Command, reader *status.Reader, length time.Duration, reason string) error {
	ctx := command.Context()
	// Any answer sets the clock, so that the end is right on the cluster's.
	warnings := check.BeyondPause(ctx, reader.Client)
	wanted := records.Pause{Until: reader.Clock.Now().Add(length + time.Second - 1).Truncate(time.Second), Reason: reason}
	if _, err := reader.Client.CoreV1().ConfigMaps(reader.Home.Namespace).
		Apply(ctx, wanted.Record(reader.Home), metav1.ApplyOptions{FieldManager: records.FieldManager, Force: true}); err != nil {
		return fmt.Errorf("writing the pause record: %w", err)
	}
	if _, err := fmt.Fprintf(command.OutOrStdout(), "Paused until %s: no NoExecute taints and no deletions.\n", wanted.Until.UTC().Format(time.RFC3339)); err != nil {
		return err
	}
	for _, warning := range warnings {
		command.PrintErrln("Warning:", plain.Text(warning))
	}
	confirm(command, reader, wanted)
	return nil
}

func newResumeCommand() *cobra.Command {
	command := &cobra.Command{Use: "resume", Short: "End a pause", Args: cobra.NoArgs}
	flags := addOperatorFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		outcome := "Resumed. Overdue evictions wait two renewal intervals, then go node by node."
		switch err := reader.Client.CoreV1().ConfigMaps(reader.Home.Namespace).Delete(command.Context(), reader.Home.PauseName(), metav1.DeleteOptions{}); {
		case apierrors.IsNotFound(err):
			outcome = "There is no pause."
		case err != nil:
			return fmt.Errorf("removing the pause record: %w", err)
		}
		if _, err := fmt.Fprintln(command.OutOrStdout(), outcome); err != nil {
			return err
		}
		confirm(command, reader, records.Pause{})
		return nil
	}
	return command
}

// confirm only warns: the record is in place whatever the leader says.
func confirm(command *cobra.Command, reader *status.Reader, wanted records.Pause) {
	if err := reader.AwaitPause(command.Context(), wanted); err != nil {
		command.PrintErrln("Warning: not confirmed:", plain.Text(err.Error()))
	}
}
