package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

const (
	pollInterval = 50 * time.Millisecond
	// waitTimeout bounds each wait, so that a demo that goes wrong ends with an error.
	waitTimeout = 45 * time.Second
	// statusLag is how far the leader's status record may be behind.
	statusLag = 1500 * time.Millisecond
)

// announce begins a scene, and with it the clock of the timeline.
func (s *stage) announce(format string, args ...any) {
	fmt.Printf("\n== "+format+"\n", args...)
	s.sceneBegan = time.Now()
	s.printed = map[recorder.Change]bool{}
}

// printTimeline prints what the API has shown in this scene since the last call.
func (s *stage) printTimeline() {
	if s.sceneBegan.IsZero() {
		return
	}
	for _, change := range s.record.Timeline() {
		if change.At.After(s.sceneBegan) && !s.printed[change] {
			s.printed[change] = true
			s.printChange(change)
		}
	}
}

func (s *stage) printChange(change recorder.Change) {
	fmt.Printf("%6.1fs  %-24s %s\n", change.At.Sub(s.sceneBegan).Seconds(), change.Object, change.What)
}

// await prints the timeline until a goal is reached.
func (s *stage) await(ctx context.Context, goal string, reached func() bool) error {
	return poll(ctx, goal, func(context.Context) (bool, error) {
		done := reached()
		s.printTimeline() // This comes second, so that it includes the change that reached the goal.
		return done, nil
	})
}

func (s *stage) awaitNode(ctx context.Context, name string, matches func(*corev1.Node) bool) error {
	return s.await(ctx, name+" to change", func() bool {
		latest, found := s.record.Nodes.Latest(name)
		return found && matches(latest.Object)
	})
}

func (s *stage) awaitPod(ctx context.Context, name string, matches func(*corev1.Pod) bool) error {
	return s.await(ctx, name+" to change", func() bool {
		latest, found := s.record.Pods.Latest(name)
		return found && matches(latest.Object)
	})
}

// showStatus prints the status command's output, once the leader's record has caught up and it contains want.
func (s *stage) showStatus(ctx context.Context, want string, args ...string) error {
	time.Sleep(statusLag)
	return s.showCommand(ctx, want, append([]string{"status"}, args...)...)
}

// showCommand repeats one of the manager's commands until its output contains want, and prints that output.
func (s *stage) showCommand(ctx context.Context, want string, args ...string) error {
	return poll(ctx, args[0]+" to show "+want, func(ctx context.Context) (bool, error) {
		result, err := s.binary.Run(ctx, append(args, "--kubeconfig="+s.kubeconfig)...)
		if err != nil {
			return false, err
		}
		if result.ExitCode != 0 {
			return false, errors.New(result.Stderr)
		}
		if !strings.Contains(result.Stdout, want) {
			return false, nil
		}
		s.printTimeline()
		fmt.Printf("\n$ node-lifecycle-manager %s\n%s\n", strings.Join(args, " "), result.Stdout)
		return true, nil
	})
}

func poll(ctx context.Context, goal string, reached wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, waitTimeout, true, reached); err != nil {
		return fmt.Errorf("waiting for %s: %w", goal, err)
	}
	return nil
}
