package main

import (
	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/check"
)

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Check, without changing anything, that the cluster suits the given flags",
		Long: `Check, without changing anything, that the cluster suits the given flags.

Give it the manager's own kubeconfig and flags: it tests the permissions and the
certificate of whoever runs it. Only a finding of "fail" makes it exit non-zero.`,
		Args: cobra.NoArgs,
	}
	flags := addManagerFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := flags.apply()
		if err != nil {
			return err
		}
		findings := check.Run(command.Context(), config, flags.options, flags.serving.Permissions()...)
		if err := findings.Print(command.OutOrStdout()); err != nil {
			return err
		}
		if findings.Failed() {
			return errReported
		}
		return nil
	}
	return command
}
