package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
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
	flags := addManagerFlags(command.Flags())
	format := addOutputFlag(command)

	command.RunE = func(command *cobra.Command, _ []string) error {
		flags.findClusterAsKubectl()
		config, err := flags.apply()
		if err != nil {
			return err
		}
		findings := check.Run(command.Context(), config, flags.options, flags.serving.Permissions()...)
		if err := printFindings(command.OutOrStdout(), *format, findings); err != nil {
			return err
		}
		if findings.Failed() {
			return errReported
		}
		return nil
	}
	return command
}

func printFindings(w io.Writer, format output.Format, findings check.Findings) error {
	if format.ForPeople() {
		return findings.Print(w)
	}
	return format.Encode(w, check.Report{Failed: findings.Failed(), Findings: findings})
}
