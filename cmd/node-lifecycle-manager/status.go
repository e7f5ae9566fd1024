package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
)

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show what the leader sees, what it will do next, and what holds it back",
		Args:  cobra.MaximumNArgs(1),
	}
	flags := addOperatorFlags(command.Flags())
	output := command.Flags().StringP("output", "o", "table", "The format: table or json.")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *output != "table" && *output != "json" {
			return fmt.Errorf("invalid --output %q: want table or json", *output)
		}
		reader, err := flags.connect()
		if err != nil {
			return err
		}
		report, err := reader.Read(command.Context())
		if err == nil && len(args) == 1 {
			err = reader.Focus(command.Context(), report, args[0])
		}
		switch {
		case err != nil:
			return err
		case *output == "table":
			return report.Print(command.OutOrStdout())
		}
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	}
	return command
}
