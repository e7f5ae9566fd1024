package main

import (
	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
)

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Check, without changing anything, that the cluster suits the given flags",
		Long: `Check, without changing anything, that the cluster suits the given flags.

Give it the manager's own kubeconfig and flags: it tests the permissions and the
certificate of whoever runs it. Only a finding of "fail" makes it exit non-zero.`,
		Example: "  node-lifecycle-manager check --kubeconfig=/etc/kubernetes/controller-manager.conf",
		Args:    cobra.NoArgs,
	}
	flags, format := addManagerFlags(command.Flags()), addOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		flags.findAsKubectl()
		config, err := flags.apply()
		if err != nil {
			return err
		}
		findings := check.Run(command.Context(), config, flags.options, flags.serving.Permissions()...)
		if format.ForPeople() {
			err = findings.Print(command.OutOrStdout())
		} else {
			err = format.Encode(command.OutOrStdout(), check.Report{Failed: findings.Failed(), Findings: findings})
		}
		if err == nil && findings.Failed() {
			return errReported
		}
		return err
	}
	return command
}
