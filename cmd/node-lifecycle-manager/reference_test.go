package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/reference"
)

func TestReferenceOfFlags(t *testing.T) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.SortFlags = false
	options.New().AddFlags(all)
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.VisitAll(func(flag *pflag.Flag) {
		if sectionOf(flag.Name) != "leader election" {
			own.AddFlag(flag)
		}
	})
	reference.Keep(t, "flags.md", "flags", reference.Flags(own).String())
}

func TestReferenceOfCommands(t *testing.T) {
	table := reference.Table{{"Command", "Does", "Its own flags"}}
	for _, command := range newRootCommand().Commands() {
		table.Add(reference.Code(command.Name()), command.Short, strings.Join(ownFlags(command), " "))
	}
	reference.Keep(t, "flags.md", "commands", table.String())
}

// ownFlags leaves out the flags that a command shares with the manager or with kubectl.
func ownFlags(command *cobra.Command) []string {
	shared := &cobra.Command{}
	addOperatorFlags(shared)
	manager := newRunCommand().Flags()
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if shared.Flags().Lookup(flag.Name) == nil && manager.Lookup(flag.Name) == nil {
			names = append(names, reference.Code("--"+flag.Name))
		}
	})
	return names
}
