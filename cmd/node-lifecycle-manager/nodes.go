package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

// nodeFlags say which nodes a command is about.
type nodeFlags struct {
	selector string
	// names are the command's arguments, once parse has checked them.
	names []string
}

func addNodeFlags(command *cobra.Command) *nodeFlags {
	f := &nodeFlags{}
	command.Flags().StringVarP(&f.selector, "selector", "l", "",
		"A label selector, such as rack=7, beside any nodes that are named.")
	return f
}

// parse checks the selector, and takes the node names from the command's arguments.
func (f *nodeFlags) parse(command *cobra.Command, args []string) error {
	if command.Flags().Changed("selector") {
		selector, err := labels.Parse(f.selector)
		if err != nil || selector.Empty() {
			return fmt.Errorf("invalid --selector %.80q: want a label selector such as rack=7", f.selector)
		}
	}
	for _, arg := range args {
		name, valid := parseNodeName(arg)
		if !valid {
			return fmt.Errorf("invalid node name %.80q: to select by label, use --selector", arg)
		}
		f.names = append(f.names, name)
	}
	return nil
}

// parseNodeName accepts both NAME and node/NAME, which is what `kubectl get -o name` prints.
func parseNodeName(arg string) (name string, valid bool) {
	name = strings.TrimPrefix(arg, "node/")
	return name, len(validation.IsDNS1123Subdomain(name)) == 0
}

// connectAndSelect returns a reader and the nodes that the command line names or selects.
// The set is nil if the command line does neither.
func connectAndSelect(
	command *cobra.Command, flags *operatorFlags, nodes *nodeFlags, args []string,
) (*status.Reader, sets.Set[string], error) {
	if err := nodes.parse(command, args); err != nil {
		return nil, nil, err
	}
	reader, err := flags.connect()
	if err != nil {
		return nil, nil, err
	}
	selected, err := reader.Select(command.Context(), nodes.names, nodes.selector)
	return reader, selected, err
}
