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
		Short: "Check that the manager can do its job in this cluster, and change nothing",
		Long: `Check that the manager can do its job in this cluster, and change nothing.

While a manager runs, this works from any machine: it checks that manager's settings, and goes by
what it reports of its fence devices. Before an install or a change, add the flags that you plan to use.
With --fence-devices, it reads that file and asks each device itself, from this machine.

Permissions and the client certificate can only be tested for whoever runs the command.
To test the manager's, give it the manager's kubeconfig.

Each line says pass, warn, fail, or unknown if it cannot tell. Only "fail" makes it exit non-zero.`,
		Example: "  node-lifecycle-manager check\n" +
			"  node-lifecycle-manager check --kubeconfig=/etc/kubernetes/controller-manager.conf",
		Args: cobra.NoArgs,
	}
	flags := addManagerFlags(command.Flags())
	format := addOutputFlag(command)

	command.RunE = func(command *cobra.Command, _ []string) error {
		flags.findClusterAsKubectl()
		config, err := flags.apply()
		if err != nil {
			return err
		}
		findings := check.Run(command.Context(), config, flags.options, flags.set, flags.serving.Permissions()...)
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
		return format.Print(w, findings)
	}
	return format.Encode(w, check.Report{Failed: findings.Failed(), Findings: findings})
}
