package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	// replacementTimeout covers stock's grace period and default toleration, after which it does nothing more.
	replacementTimeout = 7 * time.Minute
	defaultGrace       = 50 * time.Second
	// calmingHeartbeats give all three control planes the time to calm down before a node dies.
	calmingHeartbeats = 3

	failoverPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: metal}
spec: {allNodes: true, fencing: {mode: PowerOff}}`
)

var (
	createdFigure = figure{Measure: "power cut to the replacement pod", Unit: "s"}.atMost(14)
	startedFigure = figure{Measure: "power cut to its being bound, with its volume", Unit: "s"}.atMost(16)
	// The mock BMC switches at once, so a hang costs little more than the grace period.
	hangFigure = figure{Measure: "hang to the replacement pod, with PowerOff", Unit: "s"}.
			atMost(defaultGrace.Seconds() + 3)
)

// failover kills the node of a StatefulSet's pod just after a heartbeat, at default timings.
type failover struct {
	subject subject
	// hangs leaves the machine switched on.
	hangs bool

	cp    *controlplane.ControlPlane
	fleet *kubelet.Fleet
	bmc   *bmc.Service

	// died and replacement are the outcome. A time of the replacement is zero if that step never came.
	died        time.Time
	replacement stateful.Life
}

// measureFailover runs its three clusters side by side, since each mostly waits.
func measureFailover(ctx context.Context, b *bench, r *result) error {
	r.Title = "a StatefulSet's node dies, at default timings"
	r.Kubernetes = "v" + controlplane.Version
	scheduler, err := controlplane.FindScheduler(ctx, os.Stderr)
	if err != nil {
		return err
	}
	var failovers []*failover
	if b.measures(stock) {
		failovers = append(failovers, &failover{subject: stock})
	}
	if b.measures(ours) {
		failovers = append(failovers, &failover{subject: ours}, &failover{subject: ours, hangs: true})
	}
	runs, ctx := errgroup.WithContext(ctx)
	for _, f := range failovers {
		runs.Go(func() error { return f.run(ctx, b.programs, scheduler, r.Nodes) })
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	for _, f := range failovers {
		if f.hangs {
			f.report(r, hangFigure, f.replacement.Created)
			continue
		}
		f.report(r, createdFigure, f.replacement.Created)
		f.report(r, startedFigure, f.replacement.Started)
	}
	return nil
}

// report adds the time from the node's death to a step of the failover.
func (f *failover) report(r *result, step figure, reached time.Time) {
	if reached.IsZero() {
		r.addNever(step, f.subject, replacementTimeout.Seconds())
		return
	}
	r.add(step, f.subject, reached.Sub(f.died).Seconds())
}

func (f *failover) run(ctx context.Context, found programs, scheduler string, nodes int) (err error) {
	f.cp, err = controlplane.Start(ctx, controlplane.Options{Binaries: found.current})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.cp.Stop()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.fleet, err = kubelet.NewFleet(ctx, f.cp.Config, kubelet.Options{})
	if err != nil {
		return err
	}
	f.bmc, err = bmc.Start(f.cp.Dir)
	if err != nil {
		return err
	}
	defer f.bmc.Stop()
	deviceFile, err := f.addMachines(ctx, nodes)
	if err != nil {
		return err
	}

	controllers := "--controllers=*"
	if f.subject == ours {
		controllers += ",-nodelifecycle,-taint-eviction-controller"
		manager, err := f.startManager(ctx, found.manager, deviceFile)
		if err != nil {
			return err
		}
		defer manager.Kill()
	}
	if _, err := f.cp.StartControllerManager(f.cp.Config, controllers); err != nil {
		return err
	}
	if _, err := f.cp.StartScheduler(scheduler); err != nil {
		return err
	}
	database, err := stateful.Start(ctx, f.cp)
	if err != nil {
		return err
	}
	return f.killNodeOf(ctx, database)
}

// addMachines registers nodes whose BMCs report their UUIDs, and returns the path of their device file.
func (f *failover) addMachines(ctx context.Context, count int) (string, error) {
	devices := map[string][]string{}
	for i := range count {
		name := nodeName(i)
		uuid := objects.SystemUUID(name)
		f.bmc.Set(name, func(system *bmc.System) { system.UUID = uuid })
		devices[name] = []string{f.bmc.Entry(name)}

		node := stateful.Node(name, zoneName(i))
		node.Status.NodeInfo.SystemUUID = uuid
		if _, err := f.fleet.Register(ctx, node); err != nil {
			return "", err
		}
	}
	path := filepath.Join(f.cp.Dir, "devices.yaml")
	return path, bmc.WriteFile(path, devices)
}

// startManager runs ours with the shipped RBAC, and a policy that lets it switch every machine off.
func (f *failover) startManager(
	ctx context.Context, manager harness.Binary, deviceFile string,
) (*process.Process, error) {
	identity, err := harness.InstallRBAC(ctx, f.cp)
	if err != nil {
		return nil, err
	}
	if err := harness.InstallFencing(ctx, f.cp); err != nil {
		return nil, err
	}
	if err := harness.Apply(ctx, f.cp.Config, []byte(failoverPolicy)); err != nil {
		return nil, err
	}
	kubeconfig, err := f.cp.Kubeconfig(identity)
	if err != nil {
		return nil, err
	}
	return manager.Start(f.cp.Dir, "--kubeconfig="+kubeconfig, "--secure-port=0", "--fence-devices="+deviceFile)
}

// killNodeOf kills the node on which the StatefulSet's pod starts, and waits for a replacement.
func (f *failover) killNodeOf(ctx context.Context, database *stateful.Set) error {
	first, err := database.Await(ctx, 0)
	if err != nil {
		return fmt.Errorf("waiting for the first pod: %w", err)
	}
	node := first.Node
	if f.subject == ours {
		asked := func() bool { return len(f.bmc.Get(node).Asked) > 0 }
		if err := pollClosely(ctx, asked); err != nil {
			return fmt.Errorf("waiting for the manager to ask the BMC of %s: %w", node, err)
		}
	}
	victim := f.fleet.Kubelet(node)
	lastHeartbeat := len(victim.Heartbeats()) + calmingHeartbeats
	if err := pollClosely(ctx, func() bool { return len(victim.Heartbeats()) >= lastHeartbeat }); err != nil {
		return err
	}

	victim.Silence()
	if !f.hangs {
		f.bmc.SetPower(node, bmc.Off)
	}
	f.died = time.Now()
	log.Printf("  %s: %s has died; waiting up to %v", f.subject, node, replacementTimeout)
	waiting, cancel := context.WithTimeout(ctx, replacementTimeout)
	defer cancel()
	f.replacement, _ = database.Await(waiting, 1) // That none came in time is a result too.
	return ctx.Err()
}

// pollClosely returns within a few milliseconds of the goal.
func pollClosely(ctx context.Context, reached func() bool) error {
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return reached(), nil
	})
}
