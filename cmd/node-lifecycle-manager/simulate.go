package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/simulate"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// longestSimulation bounds the wait for an answer.
const longestSimulation = 7 * 24 * time.Hour

// simulation is the flags of the simulate command.
type simulation struct {
	options *options.Options
	// managers are the manager's own flags, so that its command line can be tried as it is.
	managers *pflag.FlagSet
	length   time.Duration
	failure  string
	files    []string
}

func newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "simulate [NODE...] [-l SELECTOR] [--for DURATION]",
		Short:   "Show what would happen if some nodes died now, and change nothing",
		Example: "  node-lifecycle-manager simulate -l rack=7 -f policy.yaml --node-eviction-rate=1",
		Long: `Show what would happen if some nodes died now, and change nothing.

It runs the real decisions on a snapshot of the cluster, in virtual time. It starts from the
leader's settings and the cluster's policies; the manager's flags and -f try a change to them.
Without nodes, it shows how the present trouble goes on.`,
	}
	flags, nodesOf, format := addOperatorFlags(command), addNodeFlags(command), addOutputFlag(command)
	s := &simulation{options: options.New(), managers: pflag.NewFlagSet("", pflag.ContinueOnError)}
	command.Flags().DurationVar(&s.length, "for", time.Hour, "How much virtual time to follow, a week at most.")
	command.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "A file of policies to try, each in the place of any of its name; - is standard input.")
	command.Flags().StringVar(&s.failure, "failure", string(simulate.PowerCut), "How machines with fence devices die: power-cut, hang, or blackout, which takes the devices too.")
	s.options.AddFlags(s.managers)
	command.Flags().AddFlagSet(s.managers)
	command.RunE = func(command *cobra.Command, args []string) error {
		question, policies, err := s.question(command)
		if err != nil {
			return err
		}
		reader, victims, err := connectAndSelect(command, flags, nodesOf, args)
		if err != nil {
			return err
		}
		question.Victims = victims
		answer, err := s.answer(command.Context(), reader, question, policies)
		if err != nil {
			return err
		}
		return format.Print(command.OutOrStdout(), answer)
	}
	return command
}

// question checks all that needs no cluster.
func (s *simulation) question(command *cobra.Command) (q simulate.Question, policies []api.NodeLifecyclePolicy, err error) {
	q.Length, q.Failure = s.length, simulate.Failure(s.failure)
	if s.length <= 0 || s.length > longestSimulation {
		return q, nil, fmt.Errorf("invalid --for %q: want a duration above 0 and up to a week, such as 2h", s.length)
	}
	if !slices.Contains([]simulate.Failure{simulate.PowerCut, simulate.Hang, simulate.Blackout}, q.Failure) {
		return q, nil, fmt.Errorf("invalid --failure %q: want power-cut, hang or blackout", s.failure)
	}
	for _, path := range s.files {
		read, err := readPolicies(path, command.InOrStdin())
		if err != nil {
			return q, nil, fmt.Errorf("invalid --filename %q: %w", path, err)
		}
		policies = append(policies, read...)
	}
	q.DeviceFile = s.options.FenceDevices
	return q, policies, s.options.Validate()
}

func readPolicies(path string, stdin io.Reader) ([]api.NodeLifecyclePolicy, error) {
	if path == "-" {
		return simulate.ReadPolicies(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return simulate.ReadPolicies(file)
}

func (s *simulation) answer(ctx context.Context, reader *status.Reader, q simulate.Question, policies []api.NodeLifecyclePolicy) (*simulate.Answer, error) {
	leader, err := reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	from := "defaults"
	if leader.Leading && leader.Settings != (records.Settings{}) {
		from = "leader"
		if err := cmp.Or(flagsettings.Adopt(s.managers, leader.Settings), s.options.Validate()); err != nil {
			return nil, err
		}
	}
	snapshot, err := simulate.Read(ctx, reader, leader)
	if err != nil {
		return nil, err
	}
	snapshot.Apply(policies)
	q.Settings = flagsettings.Settings(s.options)
	answer, err := simulate.Run(snapshot, q)
	if err == nil {
		answer.SettingsFrom = from
	}
	return answer, err
}
