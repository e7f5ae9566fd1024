package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

// nodeFlags are the nodes that a command is about.
type nodeFlags struct {
	selector string
	// names are the arguments, once connectAndSelect has checked them.
	names []string
}

func addNodeFlags(command *cobra.Command) *nodeFlags {
	f := &nodeFlags{}
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "A label selector, such as rack=7, beside any nodes that are named.")
	return f
}

// connectAndSelect returns nil for the nodes if the command line names none.
func connectAndSelect(command *cobra.Command, flags *operatorFlags, nodes *nodeFlags, args []string) (*status.Reader, sets.Set[string], error) {
	if selector, err := labels.Parse(nodes.selector); err != nil || selector.Empty() && command.Flags().Changed("selector") {
		return nil, nil, fmt.Errorf("invalid --selector %.80q: want a label selector such as rack=7", nodes.selector)
	}
	names := make([]string, len(args))
	nodes.names = names
	for i, arg := range args {
		if names[i] = strings.TrimPrefix(arg, "node/"); len(validation.IsDNS1123Subdomain(names[i])) > 0 {
			return nil, nil, fmt.Errorf("invalid node name %.80q: to select by label, use --selector", arg)
		}
	}
	reader, err := flags.connect()
	if err != nil {
		return nil, nil, err
	}
	selected, err := reader.Select(command.Context(), names, nodes.selector)
	return reader, selected, err
}

// addOutputFlag has the format checked before the command runs.
func addOutputFlag(command *cobra.Command) *output.Format {
	format := output.Table
	command.Flags().StringVarP((*string)(&format), "output", "o", string(format), "The format: table, wide (a table with nothing left out), json or yaml.")
	command.PreRunE = func(*cobra.Command, []string) error { return format.Validate() }
	return &format
}
