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

const watchPeriod = time.Second

// The exit codes of --exit-code. 1 stays that of any error.
const (
	exitTrouble  exitCode = 2
	exitNoLeader exitCode = 3
)

// statusView is what one status command is about.
type statusView struct {
	reader *status.Reader
	*nodeFlags
	format output.Format
	out    io.Writer
}

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NODE...] [-l SELECTOR]",
		Short: "Show what the leader sees, what was hit, what comes next, and what holds it back",
		Example: `  node-lifecycle-manager status worker-7          # with each pod's deadline
  node-lifecycle-manager status -l rack=7 --watch`,
	}
	flags, nodesOf, format := addOperatorFlags(command), addNodeFlags(command), addOutputFlag(command)
	watch := command.Flags().BoolP("watch", "w", false, "Print it again whenever it changes, until interrupted.")
	judge := command.Flags().Bool("exit-code", false, "Exit with 2 if a node is in trouble, and with 3 if no manager leads.")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *watch && *judge {
			return errors.New("give --watch or --exit-code, not both")
		}
		reader, _, err := connectAndSelect(command, flags, nodesOf, args)
		if err != nil {
			return err
		}
		v := statusView{reader, nodesOf, *format, command.OutOrStdout()}
		report, err := v.show(command.Context())
		switch {
		case err != nil:
			return err
		case *watch:
			v.watch(command.Context(), report.Fingerprint(), warner(command))
		case *judge && !report.Leading:
			return exitNoLeader
		case *judge && len(report.Troubled()) > 0:
			return exitTrouble
		}
		return nil
	}
	return command
}

func (v statusView) read(ctx context.Context) (*status.Report, error) {
	report, err := v.reader.Read(ctx)
	switch {
	case err != nil || len(v.names) == 0 && v.selector == "":
	case len(v.names) == 1 && v.selector == "":
		err = v.reader.Focus(ctx, report, v.names[0])
	default:
		err = v.reader.Narrow(ctx, report, v.names, v.selector)
	}
	return report, err
}

func (v statusView) show(ctx context.Context) (*status.Report, error) {
	report, err := v.read(ctx)
	if err != nil {
		return nil, err
	}
	return report, v.print(ctx, report)
}

func (v statusView) print(ctx context.Context, report *status.Report) error {
	v.reader.AddImpact(ctx, report)
	return v.format.Print(v.out, report)
}

// watch outlasts errors and deleted nodes, since it is in an outage that people watch.
func (v statusView) watch(ctx context.Context, shown string, warn func(string)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		report, err := v.read(ctx)
		if errors.Is(err, status.ErrNoNode) {
			report.Warnings, err = append(report.Warnings, err.Error()), nil
		}
		if err == nil && report.Fingerprint() != shown {
			shown = report.Fingerprint()
			_, _ = fmt.Fprint(v.out, v.format.Separator(report.Now))
			err = v.print(ctx, report)
		}
		if err != nil && ctx.Err() == nil && err.Error() != shown {
			shown = err.Error()
			warn(shown)
		}
	}, watchPeriod)
}
