package main

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
)

type flagGroup struct {
	title string
	names *regexp.Regexp
}

// flagGroups are the sections of the help, in order. A flag goes to the first that matches; the last takes the rest.
var flagGroups = []flagGroup{
	{"health", regexp.MustCompile(`^(node-(monitor|startup)|degraded)-`)},
	{"zone", regexp.MustCompile(`eviction-rate$|^(large-cluster|unhealthy-zone)-`)},
	{"eviction", regexp.MustCompile(`^(taint-eviction|pod-eviction|disruption-budget|mass-silence|fence-devices)`)},
	{"cluster", regexp.MustCompile(`^(kubeconfig|master|kube-api-.*)$`)},
	{"kubectl", regexp.MustCompile(`^(context|cluster|server|user|token|as(-.*)?|client-(certificate|key)|certificate-authority|insecure-.*|tls-server-name|request-timeout|proxy-url|disable-compression)$`)},
	{"leader election", regexp.MustCompile(`^leader-elect`)},
	{"serving", regexp.MustCompile(`^(secure-port|bind-address|cert-dir|profiling|tls-|permit-|(disable-)?http2)`)},
	{"authentication and authorization", regexp.MustCompile(`^(auth|requestheader-|client-ca)`)},
	{"logging", regexp.MustCompile(`^(v$|vmodule|log|feature-gates)`)},
	{"general", regexp.MustCompile(``)},
}

// usage is cobra's, with the flags in sections as kube-controller-manager has them.
func usage(command *cobra.Command) error {
	w := command.OutOrStderr()
	_, _ = fmt.Fprintf(w, "Usage:\n  %s\n", command.UseLine())
	if command.HasExample() {
		_, _ = fmt.Fprintf(w, "\nExamples:\n%s\n", command.Example)
	}
	if command.HasAvailableSubCommands() {
		_, _ = fmt.Fprintln(w, "\nAvailable Commands:")
	}
	for _, sub := range command.Commands() {
		_, _ = fmt.Fprintf(w, "  %-11s %s\n", sub.Name(), sub.Short)
	}
	var sections cliflag.NamedFlagSets
	sections.FlagSet("general")
	for _, group := range flagGroups {
		sections.FlagSet(group.title)
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		i := slices.IndexFunc(flagGroups, func(group flagGroup) bool { return group.names.MatchString(flag.Name) })
		sections.FlagSet(flagGroups[i].title).AddFlag(flag)
	})
	cliflag.PrintSections(w, sections, output.Width(w))
	return nil
}
