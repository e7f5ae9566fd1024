// Command node-lifecycle-manager replaces the node lifecycle controller of
// kube-controller-manager.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/buildinfo"
)

// exitCode ends the process with a failure that has been explained already.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

const errReported exitCode = 1

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	err := newRootCommand().ExecuteContext(ctx)
	klog.Flush()
	if err == nil {
		return
	}
	code := errReported
	if !errors.As(err, &code) {
		fmt.Fprintln(os.Stderr, "node-lifecycle-manager:", plain.Text(err.Error()))
	}
	os.Exit(int(code))
}

func isNamed(prefix string) bool { return strings.HasPrefix(filepath.Base(os.Args[0]), prefix) }

func isPlugin() bool { return isNamed("kubectl-") }

func newRootCommand() *cobra.Command {
	root := newRunCommand()
	root.Version = buildinfo.String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.SilenceUsage, root.SilenceErrors = true, true
	if root.SetUsageFunc(usage); isPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl node-lifecycle"}
		root.Long = "Ask and steer node-lifecycle-manager, the controller that marks, taints and empties silent nodes."
		root.Example = "  kubectl node-lifecycle status\n  kubectl node-lifecycle history worker-7"
	}
	// kubectl asks a program of this name to complete the plugin's arguments.
	if isNamed("kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(newCheckCommand(), newStatusCommand(), newHistoryCommand(), newSimulateCommand(), newTuneCommand(),
		newPauseCommand(), newResumeCommand())
	return root
}

// explainFlagError says what a flag accepts, where pflag says what its parser met.
func explainFlagError(command *cobra.Command, err error) error {
	var invalid *pflag.InvalidValueError
	if !errors.As(err, &invalid) {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	accepts, known := map[string]string{
		"duration": "a duration with a unit, such as 30s or 5m",
		"float64":  "a number, such as 0.5",
		"int":      "a whole number",
		"Level":    "a whole number, 0 or more",
		"bool":     "true or false",
		"ip":       "an IP address",
	}[invalid.GetFlag().Value.Type()]
	if !known {
		return err
	}
	return fmt.Errorf("invalid --%s %q: want %s", invalid.GetFlag().Name, invalid.GetValue(), accepts)
}

func sayer(command *cobra.Command) func(string) {
	return func(line string) { _, _ = fmt.Fprintln(command.OutOrStdout(), plain.Text(line)) }
}

func warner(command *cobra.Command) func(string) {
	return func(line string) { command.PrintErrln("Warning:", plain.Text(line)) }
}
