package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/pause"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

func newPauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "pause [NODE...] [-l SELECTOR] --for DURATION --reason TEXT",
		Short:   "Stop NoExecute tainting and pod deletions for a while, everywhere or on some nodes",
		Example: `  node-lifecycle-manager pause -l rack=7 --for 30m --reason "switch upgrade"`,
	}
	flags := addOperatorFlags(command)
	selectors := addScopeFlag(command)
	length := command.Flags().Duration("for", 0,
		"How long the pause lasts, 24h at most. It replaces a running pause of the same scope.")
	rawReason := command.Flags().String("reason", "", "Why, for whoever finds it in status, events and logs.")

	command.RunE = func(command *cobra.Command, nodes []string) error {
		if *length <= 0 || *length > records.LongestPause {
			return fmt.Errorf("invalid --for %q: want a duration above 0 and up to 24h, such as 30m", *length)
		}
		reason := strings.TrimSpace(*rawReason)
		if reason == "" || len(reason) > records.LongestReason {
			return fmt.Errorf("--reason is required: say why, in at most %d bytes", records.LongestReason)
		}
		scopes, err := parseScopes(nodes, *selectors)
		if err != nil {
			return err
		}
		pauser, err := newPauser(command, flags)
		if err != nil {
			return err
		}
		return pauser.Pause(command.Context(), scopes, *length, reason)
	}
	return command
}

func newResumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume [NODE...] [-l SELECTOR]",
		Short:   "End the pause of the whole cluster, or that of some nodes",
		Example: "  node-lifecycle-manager resume -l rack=7",
	}
	flags := addOperatorFlags(command)
	selectors := addScopeFlag(command)

	command.RunE = func(command *cobra.Command, nodes []string) error {
		scopes, err := parseScopes(nodes, *selectors)
		if err != nil {
			return err
		}
		pauser, err := newPauser(command, flags)
		if err != nil {
			return err
		}
		return pauser.Resume(command.Context(), scopes)
	}
	return command
}

func addScopeFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArrayP("selector", "l", nil,
		"A label selector, such as rack=7, in place of the whole cluster.")
}

// parseScopes returns one scope for each node and selector, sorted and without repeats.
// A command line that has neither means the whole cluster.
func parseScopes(nodes, selectors []string) ([]status.Scope, error) {
	if len(nodes) == 0 && len(selectors) == 0 {
		return []status.Scope{status.WholeCluster}, nil
	}
	var scopes []status.Scope
	for _, text := range selectors {
		selector, err := labels.Parse(text)
		if err != nil || selector.Empty() || len(text) > records.LongestReason {
			return nil, fmt.Errorf("invalid --selector %.80q: want a label selector such as rack=7, "+
				"of at most %d bytes", text, records.LongestReason)
		}
		scopes = append(scopes, status.Scope{Selector: records.SpellSelector(selector)})
	}
	for _, arg := range nodes {
		name, valid := parseNodeName(arg)
		if !valid {
			return nil, fmt.Errorf("invalid node name %.80q: to pause by label, use --selector", name)
		}
		scopes = append(scopes, status.Scope{Node: name})
	}
	if len(scopes) > records.MostScopedPauses {
		return nil, fmt.Errorf("%d nodes and selectors are given, and the limit is %d: "+
			"label the nodes, and use --selector", len(scopes), records.MostScopedPauses)
	}
	slices.SortFunc(scopes, func(a, b status.Scope) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(scopes), nil
}

func newPauser(command *cobra.Command, flags *operatorFlags) (*pause.Pauser, error) {
	reader, err := flags.connect()
	if err != nil {
		return nil, err
	}
	return &pause.Pauser{Reader: reader, Say: sayer(command), Warn: warner(command)}, nil
}
