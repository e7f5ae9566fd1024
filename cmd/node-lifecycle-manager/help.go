package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
)

// generalSection comes first in the help, and takes every flag that no other section does.
const generalSection = "general"

// helpSection is a group of flags in the help.
type helpSection struct {
	title string
	names *regexp.Regexp
}

// helpSections are in the order of the help. A flag goes to the first that matches its name.
var helpSections = []helpSection{
	{"health", regexp.MustCompile(`^(node-(monitor|startup)|degraded)-`)},
	{"zone", regexp.MustCompile(`eviction-rate$|^(large-cluster|unhealthy-zone)-`)},
	{"eviction", regexp.MustCompile(`^(built-in|taint-eviction|pod-eviction|disruption-budget|mass-silence|fence-)`)},
	{"cluster", regexp.MustCompile(`^(kubeconfig|master|kube-api-.*)$`)},
	{"kubectl", regexp.MustCompile(`^(context|cluster|server|user|token|as(-.*)?|client-(certificate|key)|` +
		`certificate-authority|insecure-.*|tls-server-name|request-timeout|proxy-url|disable-compression)$`)},
	{"leader election", regexp.MustCompile(`^leader-elect`)},
	{"serving", regexp.MustCompile(`^(secure-port|bind-address|cert-dir|profiling|tls-|permit-|(disable-)?http2)`)},
	{"authentication and authorization", regexp.MustCompile(`^(auth|requestheader-|client-ca)`)},
	{"logging", regexp.MustCompile(`^(v$|vmodule|log|feature-gates)`)},
}

// printUsage prints what cobra would, but with the flags in sections as kube-controller-manager has them.
func printUsage(command *cobra.Command) error {
	w := command.OutOrStderr()
	_, _ = fmt.Fprintf(w, "Usage:\n  %s\n", command.UseLine())
	if command.HasExample() {
		_, _ = fmt.Fprintf(w, "\nExamples:\n%s\n", command.Example)
	}
	if command.HasAvailableSubCommands() {
		_, _ = fmt.Fprintln(w, "\nAvailable Commands:")
	}
	for _, subcommand := range command.Commands() {
		_, _ = fmt.Fprintf(w, "  %-11s %s\n", subcommand.Name(), subcommand.Short)
	}
	cliflag.PrintSections(w, groupFlags(command.Flags()), output.Width(w))
	return nil
}

func groupFlags(flags *pflag.FlagSet) cliflag.NamedFlagSets {
	// The sections are printed in the order in which they are first asked for.
	var sections cliflag.NamedFlagSets
	sections.FlagSet(generalSection)
	for _, section := range helpSections {
		sections.FlagSet(section.title)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		sections.FlagSet(sectionOf(flag.Name)).AddFlag(flag)
	})
	return sections
}

func sectionOf(flagName string) string {
	for _, section := range helpSections {
		if section.names.MatchString(flagName) {
			return section.title
		}
	}
	return generalSection
}
