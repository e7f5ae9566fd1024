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

var errRenewed = errors.New("credentials were renewed")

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
	flags, format := addManagerFlags(command.Flags()), addOutputFlag(command)
	command.Flags().Lookup("output").Usage = "The format of the comparison that a dry run prints when it ends: table, json or yaml."
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case flags.options.DryRun:
			flags.findAsKubectl()
		case isPlugin():
			// Nobody who types `kubectl node-lifecycle` means to run a controller.
			return command.Help()
		case flags.kubectl.given() != "":
			return fmt.Errorf("%s needs --dry-run: a manager that acts goes by its kubeconfig's current context alone", flags.kubectl.given())
		}
		return run(command.Context(), flags, *format)
	}
	return command
}

func run(signalled context.Context, flags *managerFlags, format output.Format) error {
	baseline := credentials.ReadBaseline(append(flags.options.Kubeconfigs(), flags.serving.Kubeconfigs()...))
	config, err := flags.apply()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(signalled)
	defer stop(nil)
	go stopOnRenewal(ctx, baseline, stop)

	controller, err := nodelifecycle.New(nodelifecycle.Config{Options: flags.options, Client: config})
	if err != nil {
		return err
	}
	self := server.Description{Version: buildinfo.Version(), Flags: flags.shown(), Options: flags.options}
	if err := flags.serving.Start(ctx, config, server.Probes{Live: controller.Live, Ready: controller.Ready}, self); err != nil {
		return err
	}
	klog.InfoS("Starting", "version", buildinfo.Version(), "server", config.Host)
	budgeted := rest.CopyConfig(config)
	budgeted.RateLimiter = controller.SpareBudget()
	go check.Monitor(ctx, budgeted, flags.options, flags.serving.Permissions()...)

	switch err := errors.Join(controller.Run(ctx), controller.WriteComparison(os.Stdout, string(format))); {
	case errors.Is(err, leaderelection.ErrLost):
		klog.ErrorS(nil, "Lost the leader Lease; exiting")
		return errReported
	case err != nil:
		return err
	case errors.Is(context.Cause(ctx), errRenewed) && signalled.Err() == nil:
		return restart()
	}
	klog.InfoS("Stopped")
	return nil
}

func stopOnRenewal(ctx context.Context, baseline credentials.Baseline, stop context.CancelCauseFunc) {
	changed, err := baseline.AwaitChange(ctx)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		klog.ErrorS(err, "Renewed credentials will not be noticed")
	case changed.NeedsRemount:
		klog.InfoS("The mounted kubeconfig was replaced; handing over and exiting, to be started on the new one", "path", changed.Path)
		stop(nil)
	default:
		klog.InfoS("The kubeconfig changed; handing over and restarting", "path", changed.Path)
		stop(errRenewed)
	}
}

// restart replaces this process rather than exiting, which spares it the
// kubelet's backoff and needs no supervisor.
func restart() error {
	klog.Flush()
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(self, os.Args, os.Environ())
	}
	return fmt.Errorf("restarting with the new kubeconfig: %w", err)
}
