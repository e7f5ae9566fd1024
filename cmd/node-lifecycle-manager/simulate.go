package main

import (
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

// simulation holds the flags of the simulate command.
type simulation struct {
	options *options.Options
	// managerFlags are the manager's own flags, so that its command line can be tried as it is.
	managerFlags *pflag.FlagSet
	length       time.Duration
	failure      string
	files        []string
}

func newSimulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "simulate [NODE...] [-l SELECTOR] [--for DURATION]",
		Short:   "Show what would happen if some nodes died now, and change nothing",
		Example: "  node-lifecycle-manager simulate -l rack=7 -f policy.yaml --node-eviction-rate=1",
		Long: `Show what would happen if some nodes died now, and change nothing.

It forecasts when the nodes are marked and tainted, what happens to each of their pods, and which
Services lose their last ready endpoint. Name no node to see how a present outage will go on.

It starts from the cluster as it is, with the running manager's settings and what that knows of each
machine. To try other settings, add any of the manager's flags, or a file of policies with -f.
The end of the output lists what it had to assume.`,
	}
	flags := addOperatorFlags(command)
	nodesOf := addNodeFlags(command)
	format := addOutputFlag(command)
	s := addSimulationFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		question, err := s.question()
		if err != nil {
			return err
		}
		policies, err := s.policies(command.InOrStdin())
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

func addSimulationFlags(command *cobra.Command) *simulation {
	s := &simulation{options: options.New(), managerFlags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	s.options.AddFlags(s.managerFlags)

	flags := command.Flags()
	flags.DurationVar(&s.length, "for", time.Hour, "How far ahead to look, a week at most.")
	flags.StringArrayVarP(&s.files, "filename", "f", nil,
		"A file of NodeLifecyclePolicies to try, as if it had been applied; - is standard input.")
	flags.StringVar(&s.failure, "failure", string(simulate.PowerCut),
		"How the machines fail, if they have a fence device such as a BMC: "+
			"power-cut (it reports Off), hang (it reports On) or blackout (it stops answering).")
	flags.AddFlagSet(s.managerFlags)
	return s
}

// question checks the flags, and returns the part of the question that needs no cluster.
func (s *simulation) question() (simulate.Question, error) {
	if s.length <= 0 || s.length > longestSimulation {
		err := fmt.Errorf("invalid --for %q: want a duration above 0 and up to a week, such as 2h", s.length)
		return simulate.Question{}, err
	}
	failure := simulate.Failure(s.failure)
	if !slices.Contains([]simulate.Failure{simulate.PowerCut, simulate.Hang, simulate.Blackout}, failure) {
		return simulate.Question{}, fmt.Errorf("invalid --failure %q: want power-cut, hang or blackout", s.failure)
	}
	if err := s.options.Validate(); err != nil {
		return simulate.Question{}, err
	}
	return simulate.Question{Length: s.length, Failure: failure, DeviceFile: s.options.FenceDevices}, nil
}

// policies reads the files of policies to try.
func (s *simulation) policies(stdin io.Reader) ([]api.NodeLifecyclePolicy, error) {
	var all []api.NodeLifecyclePolicy
	for _, path := range s.files {
		policies, err := readPolicies(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("invalid --filename %q: %w", path, err)
		}
		all = append(all, policies...)
	}
	return all, nil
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

// answer runs the simulation on a snapshot of the cluster.
func (s *simulation) answer(
	ctx context.Context, reader *status.Reader, question simulate.Question, policies []api.NodeLifecyclePolicy,
) (*simulate.Answer, error) {
	leader, err := reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	settingsFrom := "defaults"
	if leader.Leading && leader.Settings != (records.Settings{}) {
		settingsFrom = "leader"
		if err := s.adopt(leader.Settings); err != nil {
			return nil, err
		}
	}
	question.Settings = flagsettings.Settings(s.options)

	snapshot, err := simulate.Read(ctx, reader, leader)
	if err != nil {
		return nil, err
	}
	snapshot.Apply(policies)
	answer, err := simulate.Run(snapshot, question)
	if err != nil {
		return nil, err
	}
	answer.SettingsFrom = settingsFrom
	return answer, nil
}

// adopt takes the leader's value for each of the manager's flags that was not given.
func (s *simulation) adopt(settings records.Settings) error {
	if err := flagsettings.Adopt(s.managerFlags, settings); err != nil {
		return err
	}
	return s.options.Validate()
}
