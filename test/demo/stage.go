package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const renewInterval = time.Second

// managerFlags shorten the timings, so that no scene keeps its audience waiting.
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
	// printed has the changes of this scene that are on the screen.
	printed map[recorder.Change]bool
}

func (s *stage) setUp(ctx context.Context) error {
	var err error
	s.binary, err = harness.Build(ctx, s.cp.Dir)
	if err != nil {
		return err
	}
	version, err := s.binary.Run(ctx, "--version")
	if err != nil {
		return err
	}
	fmt.Print("This is ", version.Stdout)
	s.kubeconfig, err = s.cp.Kubeconfig(s.cp.Config)
	if err != nil {
		return err
	}
	s.record, err = recorder.Start(ctx, s.cp.Client)
	if err != nil {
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
	shipped, err := harness.ShippedArgs(kubeconfig)
	if err != nil {
		return err
	}
	deviceFile, err := s.startBMC(ctx)
	if err != nil {
		return err
	}
	args := slices.Concat(shipped, []string{"--fence-devices=" + deviceFile}, managerFlags)
	s.manager, err = s.binary.Start(s.cp.Dir, args...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	return s.manager.WaitForLog(ctx, harness.LogLeading)
}

// populate adds three nodes to each of three zones. Each has one pod, but the node that will die has several.
func (s *stage) populate(ctx context.Context) error {
	var err error
	s.fleet, err = kubelet.NewFleet(ctx, s.cp.Config, kubelet.Options{RenewInterval: renewInterval})
	if err != nil {
		return err
	}
	pods := podsOfTheDyingNode()
	for _, zone := range []string{"a", "b", "c"} {
		for i := range 3 {
			name := fmt.Sprintf("%s-%d", zone, i)
			if err := s.addNode(ctx, name, zone); err != nil {
				return err
			}
			if name != dyingNode {
				pods = append(pods, objects.Pod("web-"+name, name))
			}
		}
	}
	for _, pod := range pods {
		if err := s.addPod(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// addNode returns once the manager has taken off the not-ready taint, which admission gives a new node.
func (s *stage) addNode(ctx context.Context, name, zone string) error {
	node := stateful.Node(name, zone)
	node.Status.NodeInfo.SystemUUID = objects.SystemUUID(name)
	node.Status.NodeInfo.BootID = "first-boot"
	if _, err := s.fleet.Register(ctx, node); err != nil {
		return err
	}
	return s.awaitNode(ctx, name, objects.Untainted)
}

func (s *stage) addPod(ctx context.Context, pod *corev1.Pod) error {
	if _, err := objects.CreatePod(ctx, s.cp.Client, pod); err != nil {
		return err
	}
	return s.awaitPod(ctx, pod.Name, objects.PodReady)
}

func podsOfTheDyingNode() []*corev1.Pod {
	return []*corev1.Pod{
		objects.Pod("tolerates-0s", dyingNode, objects.TolerateDownNode(0)...),
		objects.Pod("tolerates-2s", dyingNode, objects.TolerateDownNode(2)...),
		objects.Pod("default-tolerations", dyingNode),
		objects.Pod("tolerates-1h", dyingNode, objects.TolerateDownNode(3600)...),
	}
}

// stop ends whatever setUp has started.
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
