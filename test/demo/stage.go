package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	renewInterval = time.Second
	// statusLag is how far the leader's status record may be behind.
	statusLag = 1500 * time.Millisecond
	// patience bounds each wait, so that a demo that goes wrong ends with an error.
	patience = 45 * time.Second
)

var managerFlags = []string{
	"--node-monitor-period=500ms",
	"--node-monitor-grace-period=5s",
	"--pod-eviction-timeout=5s",
	"--degraded-node-window=20s",
	"--degraded-node-action=taint",
}

// stage is the demo's cluster, and its view of what happens there.
type stage struct {
	cp         *controlplane.ControlPlane
	kubeconfig string
	binary     harness.Binary
	manager    *process.Process
	fleet      *kubelet.Fleet
	record     *recorder.Recorder
	bmc        *bmc.Service
	database   *stateful.Set

	sceneBegan time.Time
	printed    map[recorder.Change]bool
}

func (s *stage) setUp(ctx context.Context) (err error) {
	if s.binary, err = harness.Build(ctx, s.cp.Dir); err != nil {
		return err
	}
	version, err := s.binary.Run(ctx, "--version")
	if err != nil {
		return err
	}
	fmt.Print("This is ", version.Stdout)
	if s.kubeconfig, err = s.cp.Kubeconfig(s.cp.Config); err != nil {
		return err
	}
	if s.record, err = recorder.Start(ctx, s.cp.Client); err != nil {
		return err
	}
	fmt.Printf("Starting it with the shipped RBAC and short timings:\n  %s\n", strings.Join(managerFlags, "\n  "))
	if err := s.startManager(ctx); err != nil {
		return err
	}
	fmt.Printf("Adding nine nodes in three zones. Their simulated kubelets send a heartbeat every %s.\n", renewInterval)
	return s.populate(ctx)
}

func (s *stage) startManager(ctx context.Context) error {
	identity, err := harness.InstallRBAC(ctx, s.cp)
	if err != nil {
		return err
	}
	kubeconfig, err := s.cp.Kubeconfig(identity)
	if err != nil {
		return err
	}
	args, err := harness.ShippedArgs(kubeconfig)
	if err != nil {
		return err
	}
	devices, err := s.startBMC(ctx)
	if err != nil {
		return err
	}
	args = append(args, "--fence-devices="+devices)
	if s.manager, err = s.binary.Start(s.cp.Dir, append(args, managerFlags...)...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.manager.WaitForLog(ctx, harness.LogLeading)
}

func (s *stage) populate(ctx context.Context) (err error) {
	if s.fleet, err = kubelet.NewFleet(ctx, s.cp.Config, kubelet.Options{RenewInterval: renewInterval}); err != nil {
		return err
	}
	pods := podsOfTheDyingNode()
	for _, zone := range []string{"a", "b", "c"} {
		for i := range 3 {
			name := fmt.Sprintf("%s-%d", zone, i)
			node := stateful.Node(name, zone)
			node.Status.NodeInfo.SystemUUID = objects.SystemUUID(name)
			if _, err := s.fleet.Register(ctx, node); err != nil {
				return err
			}
			if err := await(ctx, s, &s.record.Nodes, name, objects.Untainted); err != nil {
				return err
			}
			if name != dyingNode {
				pods = append(pods, objects.Pod("web-"+name, name))
			}
		}
	}
	for _, pod := range pods {
		if _, err := objects.CreatePod(ctx, s.cp.Client, pod); err != nil {
			return err
		}
		if err := await(ctx, s, &s.record.Pods, pod.Name, objects.PodReady); err != nil {
			return err
		}
	}
	return nil
}

func podsOfTheDyingNode() []*corev1.Pod {
	return []*corev1.Pod{
		objects.Pod("tolerates-0s", dyingNode, objects.TolerateDownNode(0)...),
		objects.Pod("tolerates-2s", dyingNode, objects.TolerateDownNode(2)...),
		objects.Pod("default-tolerations", dyingNode),
		objects.Pod("tolerates-1h", dyingNode, objects.TolerateDownNode(3600)...),
	}
}

func (s *stage) stop() {
	if s.manager != nil {
		s.manager.Kill()
	}
	if s.bmc != nil {
		s.bmc.Stop()
	}
	if s.fleet != nil {
		s.fleet.Stop()
	}
}

// announce begins a scene, and with it the clock of the timeline.
func (s *stage) announce(format string, args ...any) {
	fmt.Printf("\n== "+format+"\n", args...)
	s.sceneBegan, s.printed = time.Now(), map[recorder.Change]bool{}
}

// printTimeline prints what the API has shown since the last call.
func (s *stage) printTimeline() {
	if s.sceneBegan.IsZero() {
		return
	}
	for _, change := range s.record.Timeline() {
		if change.At.After(s.sceneBegan) && !s.printed[change] {
			s.printed[change] = true
			fmt.Printf("%6.1fs  %-24s %s\n", change.At.Sub(s.sceneBegan).Seconds(), change.Object, change.What)
		}
	}
}

// await prints the timeline until an object's newest version matches.
func await[T recorder.Object](ctx context.Context, s *stage, history *recorder.History[T], name string, matches func(T) bool) error {
	return poll(ctx, name+" to change", func(context.Context) (bool, error) {
		latest, found := history.Latest(name)
		s.printTimeline()
		return found && matches(latest.Object), nil
	})
}

// status prints the status command's output, once the leader's record has caught up and it contains want.
func (s *stage) status(ctx context.Context, want string, args ...string) error {
	time.Sleep(statusLag)
	return s.command(ctx, want, append([]string{"status"}, args...)...)
}

// command prints a subcommand's output once it contains want.
func (s *stage) command(ctx context.Context, want string, args ...string) error {
	return poll(ctx, args[0]+" to show "+want, func(ctx context.Context) (bool, error) {
		result, err := s.binary.Run(ctx, append(args, "--kubeconfig="+s.kubeconfig)...)
		if err == nil && result.ExitCode != 0 {
			err = errors.New(result.Stderr)
		}
		if err != nil || !strings.Contains(result.Stdout, want) {
			return false, err
		}
		s.printTimeline()
		fmt.Printf("\n$ node-lifecycle-manager %s\n%s\n", strings.Join(args, " "), result.Stdout)
		return true, nil
	})
}

func poll(ctx context.Context, goal string, reached wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, reached); err != nil {
		return fmt.Errorf("waiting for %s: %w", goal, err)
	}
	return nil
}
