package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/pause"
)

// addScopeFlags returns what reads the scopes that a command line names: none for the whole cluster.
func addScopeFlags(command *cobra.Command) func(nodes []string) ([]records.ScopedPause, error) {
	selectors := command.Flags().StringArrayP("selector", "l", nil, "A label selector, such as rack=7, in place of the whole cluster.")
	return func(nodes []string) (scopes []records.ScopedPause, err error) {
		for _, text := range *selectors {
			selector, err := labels.Parse(text)
			if err != nil || selector.Empty() || len(text) > records.LongestReason {
				return nil, fmt.Errorf("invalid --selector %.80q: want a label selector such as rack=7, of at most %d bytes", text, records.LongestReason)
			}
			scopes = append(scopes, records.ScopedPause{Selector: records.SpellSelector(selector)})
		}
		for _, node := range nodes {
			if node = strings.TrimPrefix(node, "node/"); len(validation.IsDNS1123Subdomain(node)) > 0 {
				return nil, fmt.Errorf("invalid node name %.80q: to pause by label, use --selector", node)
			}
			scopes = append(scopes, records.ScopedPause{Node: node})
		}
		if len(scopes) > records.MostScopedPauses {
			return nil, fmt.Errorf("%d nodes and selectors are given, and the limit is %d: label the nodes, and use --selector", len(scopes), records.MostScopedPauses)
		}
		slices.SortFunc(scopes, func(a, b records.ScopedPause) int { return strings.Compare(a.Scope(), b.Scope()) })
		return slices.Compact(scopes), nil
	}
}

func newPauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "pause [NODE...] [-l SELECTOR] --for DURATION --reason TEXT",
		Short:   "Stop NoExecute tainting and pod deletions for a while, everywhere or on some nodes",
		Example: `  node-lifecycle-manager pause -l rack=7 --for 30m --reason "switch upgrade"`,
	}
	flags, scopesOf := addOperatorFlags(command), addScopeFlags(command)
	length := command.Flags().Duration("for", 0, "How long the pause lasts, 24h at most. It replaces a running pause of the same scope.")
	reason := command.Flags().String("reason", "", "Why, for whoever finds it in status, events and logs.")
	command.RunE = func(command *cobra.Command, nodes []string) error {
		if *length <= 0 || *length > records.LongestPause {
			return fmt.Errorf("invalid --for %q: want a duration above 0 and up to 24h, such as 30m", *length)
		}
		if *reason = strings.TrimSpace(*reason); *reason == "" || len(*reason) > records.LongestReason {
			return fmt.Errorf("invalid --reason: want some text, of at most %d bytes", records.LongestReason)
		}
		scopes, err := scopesOf(nodes)
		if err != nil {
			return err
		}
		pauser, err := newPauser(command, flags)
		if err != nil {
			return err
		}
		if len(scopes) > 0 {
			return pauser.PauseSome(command.Context(), scopes, *length, *reason)
		}
		return pauser.PauseAll(command.Context(), *length, *reason)
	}
	return command
}

func newResumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume [NODE...] [-l SELECTOR]",
		Short:   "End the pause of the whole cluster, or that of some nodes",
		Example: "  node-lifecycle-manager resume -l rack=7",
	}
	flags, scopesOf := addOperatorFlags(command), addScopeFlags(command)
	command.RunE = func(command *cobra.Command, nodes []string) error {
		scopes, err := scopesOf(nodes)
		if err != nil {
			return err
		}
		pauser, err := newPauser(command, flags)
		if err != nil {
			return err
		}
		if len(scopes) > 0 {
			return pauser.ResumeSome(command.Context(), scopes)
		}
		return pauser.ResumeAll(command.Context())
	}
	return command
}

func newPauser(command *cobra.Command, flags *operatorFlags) (*pause.Pauser, error) {
	reader, err := flags.connect()
	return &pause.Pauser{Reader: reader, Say: sayer(command), Warn: warner(command)}, err
}
