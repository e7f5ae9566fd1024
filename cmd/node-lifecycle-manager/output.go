package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// addOutputFlag adds --output, and has its value checked before the command runs.
func addOutputFlag(command *cobra.Command) *output.Format {
	format := output.Table
	command.Flags().StringVarP((*string)(&format), "output", "o", string(format),
		"The format: table, wide (a table with nothing left out), json or yaml.")
	command.PreRunE = func(*cobra.Command, []string) error { return format.Validate() }
	return &format
}

// sayer returns a function that prints one line to standard output, with control characters escaped.
func sayer(command *cobra.Command) func(string) {
	return func(line string) { _, _ = fmt.Fprintln(command.OutOrStdout(), plain.Text(line)) }
}

// warner returns a function that prints one warning to standard error, with control characters escaped.
func warner(command *cobra.Command) func(string) {
	return func(line string) { command.PrintErrln("Warning:", plain.Text(line)) }
}
