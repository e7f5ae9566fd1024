// Command node-lifecycle-manager replaces the node lifecycle controller of kube-controller-manager.
//
// This package only reads flags and wires things together. run.go starts the manager, and each
// subcommand has a file of its name that calls into internal/cli.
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
)

// exitCode is an error that ends the process without a message, because the user has been told already.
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
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	fmt.Fprintln(os.Stderr, "node-lifecycle-manager:", plain.Text(err.Error()))
	os.Exit(1)
}

// newRootCommand sets none of cobra's templates. A template calls methods by name, so the linker
// would have to keep every exported method of every library, and the binary would be half as large
// again. The build tag grpcnotrace removes the only other template, which is in gRPC's debug pages.
func newRootCommand() *cobra.Command {
	root := newRunCommand()
	root.SilenceUsage = true
	root.SilenceErrors = true
	root.SetUsageFunc(printUsage)
	if isKubectlPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl node-lifecycle"}
		root.Long = "Ask and steer node-lifecycle-manager, the controller that marks, taints and empties silent nodes."
		root.Example = "  kubectl node-lifecycle status\n  kubectl node-lifecycle history worker-7"
	}
	if isKubectlCompleter() {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(newCheckCommand(), newStatusCommand(), newHistoryCommand(), newSimulateCommand(), newTuneCommand(),
		newPauseCommand(), newResumeCommand())
	root.AddCommand(fencingCommands()...)
	return root
}

// isKubectlPlugin reports whether this program was started under the name of a kubectl plugin.
func isKubectlPlugin() bool { return strings.HasPrefix(programName(), "kubectl-") }

// isKubectlCompleter reports whether kubectl started this program to complete the plugin's arguments.
func isKubectlCompleter() bool { return strings.HasPrefix(programName(), "kubectl_complete-") }

func programName() string { return filepath.Base(os.Args[0]) }

// acceptedValues says what a flag of each pflag type accepts.
var acceptedValues = map[string]string{
	"duration": "a duration with a unit, such as 30s or 5m",
	"float64":  "a number, such as 0.5",
	"int":      "a whole number",
	"Level":    "a whole number, 0 or more",
	"bool":     "true or false",
	"ip":       "an IP address",
}

// explainFlagError says what a flag accepts, where pflag would say what its parser met.
func explainFlagError(command *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	flag := invalid.GetFlag()
	accepted, ok := acceptedValues[flag.Value.Type()]
	if !ok {
		return err
	}
	return fmt.Errorf("invalid --%s %q: want %s", flag.Name, invalid.GetValue(), accepted)
}
