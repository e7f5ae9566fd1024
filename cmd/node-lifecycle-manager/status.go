package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

const (
	// watchPeriod is how often --watch reads the status again.
	watchPeriod = time.Second
	// periodWithoutLeader is longer, because each reading then lists all Nodes and Leases.
	periodWithoutLeader = 5 * time.Second
)

// These are the exit codes of --exit-code. Any error still exits with 1.
const (
	exitTrouble  exitCode = 2
	exitNoLeader exitCode = 3
)

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NODE...] [-l SELECTOR]",
		Short: "Say what is wrong, what was hit, what the manager will do, and what you can do",
		Example: `  node-lifecycle-manager status worker-7          # with each pod's deadline
  node-lifecycle-manager status -l rack=7 --watch`,
	}
	flags := addOperatorFlags(command)
	nodes := addNodeFlags(command)
	format := addOutputFlag(command)
	watch := command.Flags().BoolP("watch", "w", false, "Print it again whenever it changes, until interrupted.")
	setExitCode := command.Flags().Bool("exit-code", false,
		"Exit with 2 if a node itself is in trouble, whatever its fence devices do, and with 3 if no manager leads.")

	command.RunE = func(command *cobra.Command, args []string) error {
		if *watch && *setExitCode {
			return errors.New("give --watch or --exit-code, not both")
		}
		reader, _, err := connectAndSelect(command, flags, nodes, args)
		if err != nil {
			return err
		}
		ctx := command.Context()
		view := statusView{
			reader: reader, nodes: nodes, shell: shellOf(command), format: *format, out: command.OutOrStdout(),
		}
		report, err := view.read(ctx)
		if err != nil {
			return err
		}
		if err := view.print(ctx, report); err != nil {
			return err
		}
		if *watch {
			view.watch(ctx, report, warner(command))
		}
		if *setExitCode {
			return exitCodeOf(report)
		}
		return nil
	}
	return command
}

// exitCodeOf returns nil if a manager leads and no node is in trouble.
func exitCodeOf(report *status.Report) error {
	if !report.Leading {
		return exitNoLeader
	}
	if len(report.Troubled()) > 0 {
		return exitTrouble
	}
	return nil
}

// statusView reads and prints the status of the nodes that one command is about.
type statusView struct {
	reader *status.Reader
	nodes  *nodeFlags
	shell  status.Shell
	format output.Format
	out    io.Writer
}

// read returns the report of the whole cluster, of one node with its pods, or of several nodes.
func (v statusView) read(ctx context.Context) (*status.Report, error) {
	report, err := v.reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	report.Shell = v.shell
	v.reader.AddNodesWithoutLeader(ctx, report)
	names := v.nodes.names
	if v.nodes.selector != "" || len(names) > 1 {
		return report, v.reader.Narrow(ctx, report, names, v.nodes.selector)
	}
	if len(names) == 1 {
		return report, v.reader.Focus(ctx, report, names[0])
	}
	return report, nil
}

func (v statusView) print(ctx context.Context, report *status.Report) error {
	v.reader.AddImpact(ctx, report)
	if v.format.ForPeople() {
		v.reader.AddLabels(ctx, report)
	}
	return v.format.PrintToFit(v.out, report)
}

// watch prints each report that differs from the last, until ctx ends. It outlasts errors and deleted
// nodes, since it is in an outage that people watch.
func (v statusView) watch(ctx context.Context, first *status.Report, warn func(string)) {
	// shown is the fingerprint of the last report, or the text of the last error.
	shown := first.Fingerprint()
	var nextReading time.Time

	printIfChanged := func(ctx context.Context) error {
		if time.Now().Before(nextReading) {
			return nil
		}
		report, err := v.read(ctx)
		if errors.Is(err, status.ErrNoNode) {
			report.Warnings = append(report.Warnings, err.Error())
		} else if err != nil {
			return err
		}
		if !report.HasLeadersStatus() {
			nextReading = time.Now().Add(periodWithoutLeader)
		}
		if report.Fingerprint() == shown {
			return nil
		}
		shown = report.Fingerprint()
		_, _ = fmt.Fprint(v.out, v.format.Separator(report.Now))
		return v.print(ctx, report)
	}

	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := printIfChanged(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != shown {
			shown = err.Error()
			warn(shown)
		}
	}, watchPeriod)
}
