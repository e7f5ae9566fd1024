package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// completionTimeout is how long a shell may hang on a Tab.
const completionTimeout = 5 * time.Second

// completeNodes offers the nodes that the command line does not have yet.
func (f *operatorFlags) completeNodes(
	command *cobra.Command, given []string, prefix string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	reader, err := f.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	nodes, err := reader.Cluster.List(ctx, kube.Nodes, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []cobra.Completion
	for _, node := range nodes.Objects {
		name := node.Identity().Name
		if strings.HasPrefix(name, prefix) && !slices.Contains(given, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, cobra.ShellCompDirectiveNoFileComp
}
