package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	// stockPatience covers stock's grace period and default toleration, after which it does nothing more.
	stockPatience = 7 * time.Minute
	defaultGrace  = 50 * time.Second

	failoverPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: metal}
spec: {allNodes: true, fencing: {mode: PowerOff}}`
)

// failover kills the node of a StatefulSet's pod just after a heartbeat, at default timings.
type failover struct {
	subject subject
	// hangs leaves the machine switched on.
	hangs bool
	// created and started are the replacement's, from the node's death; 0 if there was none.
	created, started time.Duration
}

// measureFailover runs its three clusters side by side, since each mostly waits.
func measureFailover(ctx context.Context, b *bench, r *result) error {
	r.Title, r.Kubernetes = "a StatefulSet's node dies, at default timings", "v"+controlplane.Version
	scheduler, err := controlplane.FindScheduler(ctx, os.Stderr)
	if err != nil {
		return err
	}
	runs := slices.DeleteFunc([]*failover{{subject: stock}, {subject: ours}, {subject: ours, hangs: true}},
		func(f *failover) bool { return !slices.Contains(b.subjects(), f.subject) })
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range runs {
		group.Go(func() error { return f.run(ctx, b, scheduler, r.Nodes) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	created := figure{Measure: "power cut to the replacement pod", Unit: "s", Limit: new(14.0)}
	started := figure{Measure: "power cut to its being bound, with its volume", Unit: "s", Limit: new(16.0)}
	// The mock switches at once, and its UUID vouches for the machine, so there is no further wait.
	hung := figure{Measure: "hang to the replacement pod, with PowerOff", Unit: "s", Limit: new(defaultGrace.Seconds() + 3)}
	for _, f := range runs {
		if f.hangs {
			r.addOrBeyond(hung, f.subject, f.created)
		} else {
			r.addOrBeyond(created, f.subject, f.created)
			r.addOrBeyond(started, f.subject, f.started)
		}
	}
	return nil
}

func (r *result) addOrBeyond(f figure, s subject, took time.Duration) {
	if r.add(f, s, cmp.Or(took, stockPatience).Seconds()); took == 0 {
		i := slices.IndexFunc(r.Figures, func(other figure) bool { return other.Measure == f.Measure })
		r.Figures[i].Never = append(r.Figures[i].Never, s)
	}
}

func (f *failover) run(ctx context.Context, b *bench, scheduler string, nodes int) (err error) {
	cp, err := controlplane.Start(ctx, controlplane.Options{Binaries: b.current})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cp.Stop()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fleet, fleetErr := kubelet.NewFleet(ctx, cp.Config, kubelet.Options{})
	service, serviceErr := bmc.Start(cp.Dir)
	defer service.Stop()
	if err := errors.Join(fleetErr, serviceErr); err != nil {
		return err
	}
	entries := map[string][]string{}
	for i := range nodes {
		node := stateful.Node(nodeName(i), zoneName(i))
		node.Status.NodeInfo.SystemUUID, entries[node.Name] = string(uuid.NewUUID()), []string{service.Entry(node.Name)}
		service.Set(node.Name, func(s *bmc.System) { s.UUID = node.Status.NodeInfo.SystemUUID })
		if _, err := fleet.Register(ctx, node); err != nil {
			return err
		}
	}
	controllers := "--controllers=*"
	if f.subject == ours {
		controllers += ",-nodelifecycle,-taint-eviction-controller"
		manager, err := startFencing(ctx, b.manager, cp, entries)
		if err != nil {
			return err
		}
		defer manager.Kill()
	}
	_, kcmErr := cp.StartControllerManager(cp.Config, controllers)
	_, schedulerErr := cp.StartScheduler(scheduler)
	set, err := stateful.Start(ctx, cp)
	if err := errors.Join(kcmErr, schedulerErr, err); err != nil {
		return err
	}
	return f.strike(ctx, set, fleet, service)
}

func startFencing(ctx context.Context, manager harness.Binary, cp *controlplane.ControlPlane, entries map[string][]string) (*process.Process, error) {
	identity, err := harness.InstallRBAC(ctx, cp)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := cp.Kubeconfig(identity)
	file := filepath.Join(cp.Dir, "devices.yaml")
	if err := errors.Join(err, bmc.WriteFile(file, entries), harness.InstallFencing(ctx, cp), harness.Apply(ctx, cp.Config, []byte(failoverPolicy))); err != nil {
		return nil, err
	}
	return manager.Start(cp.Dir, "--kubeconfig="+kubeconfig, "--secure-port=0", "--fence-devices="+file)
}

func (f *failover) strike(ctx context.Context, set *stateful.Set, fleet *kubelet.Fleet, service *bmc.Service) error {
	first, err := set.Await(ctx, 0)
	if err != nil {
		return fmt.Errorf("waiting for the first pod: %w", err)
	}
	for f.subject == ours && len(service.Get(first.Node).Asked) == 0 {
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	// Three heartbeats let all three control planes calm down.
	victim := fleet.Kubelet(first.Node)
	for enough := len(victim.Heartbeats()) + 3; len(victim.Heartbeats()) < enough; {
		if err := sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	victim.Silence()
	if !f.hangs {
		service.SetPower(first.Node, bmc.Off)
	}
	died := time.Now()
	log.Printf("  %s: %s has died; waiting up to %v", f.subject, first.Node, stockPatience)
	waiting, cancel := context.WithTimeout(ctx, stockPatience)
	defer cancel()
	second, _ := set.Await(waiting, 1)
	f.created, f.started = max(second.Created.Sub(died), 0), max(second.Started.Sub(died), 0)
	return ctx.Err()
}
