package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/check"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/buildinfo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/leaderelection"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/nodelifecycle"
)

// errKubeconfigRenewed is the cause with which the manager stops in order to start again.
var errKubeconfigRenewed = errors.New("credentials were renewed")

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "node-lifecycle-manager",
		Long: `node-lifecycle-manager replaces the node lifecycle controller of kube-controller-manager.
It marks silent nodes Unknown, taints them, takes their pods out of service, and evicts
at a safe rate per zone. Without a command, it runs until it is stopped.`,
		Example: `  node-lifecycle-manager --dry-run --secure-port=0    # try it; it changes nothing
  node-lifecycle-manager check --dry-run
  node-lifecycle-manager --kubeconfig=/etc/kubernetes/controller-manager.conf`,
		Args: cobra.NoArgs,
	}
	flags := addManagerFlags(command.Flags())
	format := addOutputFlag(command)
	command.Flags().Lookup("output").Usage = "The format of the comparison that a dry run prints when it ends: " +
		"table, json or yaml."
	printVersion := command.Flags().Bool("version", false, "Print the version, and exit.")

	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case *printVersion:
			sayer(command)(buildinfo.String())
			return nil
		case flags.options.DryRun:
			flags.findClusterAsKubectl()
		case isKubectlPlugin():
			// Nobody who types `kubectl node-lifecycle` means to run a controller.
			return command.Help()
		case flags.kubectl.given() != "":
			return fmt.Errorf("%s needs --dry-run: a manager that acts goes by its kubeconfig's current context alone",
				flags.kubectl.given())
		}
		return runManager(command.Context(), flags, *format)
	}
	return command
}

// runManager runs the controller, its HTTPS port and the periodic checks. It returns when a signal
// ends untilSignal, when a kubeconfig is replaced, or when the leader Lease is lost.
func runManager(untilSignal context.Context, flags *managerFlags, format output.Format) error {
	kubeconfigs := credentials.ReadBaseline(append(flags.options.Kubeconfigs(), flags.serving.Kubeconfigs()...))
	config, err := flags.apply()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(untilSignal)
	defer stop(nil)
	go stopOnRenewal(ctx, kubeconfigs, stop)

	controller, err := nodelifecycle.New(nodelifecycle.Config{Options: flags.options, Client: config})
	if err != nil {
		return err
	}
	probes := server.Probes{Live: controller.Live, Ready: controller.Ready}
	self := server.Description{Version: buildinfo.Version(), Flags: flags.forFlagz(), Options: flags.options}
	if err := flags.serving.Start(ctx, config, probes, self); err != nil {
		return err
	}
	klog.InfoS("Starting", "version", buildinfo.Version(), "server", config.Host)

	// The checks get only what the controller leaves of the rate limit.
	checkConfig := rest.CopyConfig(config)
	checkConfig.RateLimiter = controller.SpareBudget()
	go check.Monitor(ctx, checkConfig, flags.options, controller.SetBuiltInPods, flags.serving.Permissions()...)

	runErr := controller.Run(ctx)
	printErr := controller.WriteComparison(os.Stdout, string(format))
	if errors.Is(runErr, leaderelection.ErrLost) {
		klog.ErrorS(nil, "Lost the leader Lease; exiting")
		return errReported
	}
	if errors.Is(runErr, leaderelection.ErrResigned) && untilSignal.Err() != nil {
		runErr = nil // A signal has come meanwhile, and a restart would ignore it.
	}
	if errors.Is(runErr, leaderelection.ErrResigned) {
		klog.InfoS("Handed over to a standby, since this machine is to be switched off; restarting as a standby")
		return restart()
	}
	if err := errors.Join(runErr, printErr); err != nil {
		return err
	}
	renewed := errors.Is(context.Cause(ctx), errKubeconfigRenewed)
	if renewed && untilSignal.Err() == nil {
		return restart()
	}
	klog.InfoS("Stopped")
	return nil
}

// stopOnRenewal stops the manager once one of its kubeconfigs has been replaced.
func stopOnRenewal(ctx context.Context, kubeconfigs credentials.Baseline, stop context.CancelCauseFunc) {
	change, err := kubeconfigs.AwaitChange(ctx)
	if err != nil {
		return // The manager is stopping already.
	}
	if change.NeedsRemount {
		klog.InfoS("The mounted kubeconfig was replaced; handing over and exiting, to be started on the new one",
			"path", change.Path)
		stop(nil)
		return
	}
	klog.InfoS("The kubeconfig changed; handing over and restarting", "path", change.Path)
	stop(errKubeconfigRenewed)
}

// restart replaces this process rather than exiting, which spares it the kubelet's backoff and needs
// no supervisor. It returns only if that fails.
func restart() error {
	klog.Flush()
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(self, os.Args, os.Environ())
	}
	return fmt.Errorf("restarting: %w", err)
}
