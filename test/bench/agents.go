package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// agents is a cluster in which every node runs the real agent on a stand-in device.
type agents struct {
	*cluster
	machines []*agent.Machine
	bmc      *bmc.Service
}

// withAgents runs use on a cluster with ours and the agents. It fails if any watchdog resets its machine.
func (b *bench) withAgents(
	ctx context.Context, r *result, f watchdogFailover, use func(context.Context, *agents) error,
) error {
	if !b.measures(ours) {
		return nil
	}
	spec := clusterSpec{
		binaries:      b.programs.current,
		nodes:         r.Nodes,
		podsPerNode:   f.podsPerNode,
		renewInterval: defaultRenewInterval,
	}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) (err error) {
		a := &agents{cluster: c}
		a.bmc, err = bmc.Start(c.Dir)
		if err != nil {
			return err
		}
		defer a.bmc.Stop()
		defer func() {
			for _, m := range a.machines {
				m.Close()
			}
		}()
		if err := errors.Join(a.startAgents(ctx), a.startManager(ctx, f)); err != nil {
			return err
		}
		err = use(ctx, a)
		for _, m := range a.machines {
			if len(m.Resets()) > 0 {
				return errors.Join(err, fmt.Errorf("%s was reset:\n%s", m.Kubelet.Name(), m.Agent().Tail(20)))
			}
		}
		return err
	})
}

func (a *agents) startAgents(ctx context.Context) error {
	binary, err := agent.Build(ctx, a.Dir)
	if err != nil {
		return err
	}
	if err := agent.Install(ctx, a.ControlPlane); err != nil {
		return err
	}
	log.Printf("  Starting %d agents", len(a.kubelets))
	for _, k := range a.kubelets {
		m, err := agent.NewMachine(binary, a.ControlPlane, k)
		if err != nil {
			return err
		}
		a.machines = append(a.machines, m)
		if err := errors.Join(m.Boot(), m.Agent().WaitForLog(ctx, "Started")); err != nil {
			return err
		}
	}
	return nil
}

func (a *agents) startManager(ctx context.Context, f watchdogFailover) error {
	if err := harness.InstallFencing(ctx, a.ControlPlane); err != nil {
		return err
	}
	if err := harness.Apply(ctx, a.Config, fmt.Appendf(nil, watchdogPolicy, f.resetAfter)); err != nil {
		return err
	}
	var flags []string
	if f.withBMC {
		name := nodeName(0)
		node, err := a.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		a.bmc.Set(name, func(system *bmc.System) { system.UUID = node.Status.NodeInfo.SystemUUID })
		path := filepath.Join(a.Dir, "devices.yaml")
		if err := bmc.WriteFile(path, map[string][]string{name: {a.bmc.Entry(name)}}); err != nil {
			return err
		}
		flags = append(flags, "--fence-devices="+path)
	}
	_, err := a.start(ctx, ours, flags...)
	return err
}

// awaitArmed waits until some nodes are armed, and no record has been written for a while.
func (a *agents) awaitArmed(ctx context.Context, nodes []int) error {
	var before string
	return wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(ctx context.Context) (bool, error) {
		versions, err := a.recordVersions(ctx)
		calm := strings.Join(versions, " ") == before
		before = strings.Join(versions, " ")
		for _, i := range nodes {
			calm = calm && a.machines[i].Counting()
		}
		return calm, err
	})
}

// recordVersions returns the resourceVersions of the agents' records, in the order of their names.
func (a *agents) recordVersions(ctx context.Context) ([]string, error) {
	list, err := a.Client.CoordinationV1().Leases(agent.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, lease := range list.Items {
		versions = append(versions, lease.ResourceVersion)
	}
	return versions, nil
}

// measureAgents finds what an armed agent costs in a healthy cluster.
func measureAgents(ctx context.Context, b *bench, r *result) error {
	r.Title = "a healthy cluster in which every watchdog agent is armed"
	defaults := watchdogFailover{resetAfter: defaultResetAfter}
	return b.withAgents(ctx, r, defaults, func(ctx context.Context, a *agents) error {
		var all []int
		for i := range a.machines {
			pod := objects.Pod(fmt.Sprint("database-", i), nodeName(i))
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
			if _, err := objects.CreatePod(ctx, a.Client, pod); err != nil {
				return err
			}
			all = append(all, i)
		}
		if err := a.awaitArmed(ctx, all); err != nil {
			return err
		}
		return a.measureCost(ctx)
	})
}

func (a *agents) measureCost(ctx context.Context) error {
	const window = 30 * time.Second
	versionsBefore, err := a.recordVersions(ctx)
	if err != nil {
		return err
	}
	before := make([]usage, len(a.machines))
	for i, m := range a.machines {
		if before[i], err = usageOf(m.Agent()); err != nil {
			return err
		}
	}
	if err := sleep(ctx, window); err != nil {
		return err
	}
	versions, err := a.recordVersions(ctx)
	if err != nil {
		return err
	}
	var peakMiB, millicores, written float64
	for i, m := range a.machines {
		after, err := usageOf(m.Agent())
		if err != nil {
			return err
		}
		peakMiB = max(peakMiB, after.peakMiB)
		millicores = max(millicores, after.cpuSince(before[i])/60*1000)
		if versions[i] != versionsBefore[i] {
			written++
		}
	}
	a.result.add(figure{Measure: "peak memory of the largest agent", Unit: "MiB"}.atMost(40), ours, peakMiB)
	a.result.add(figure{Measure: "CPU of the busiest agent", Unit: "millicores"}.atMost(10), ours, millicores)
	a.result.add(figure{Measure: "records written in 30 s"}.atMost(0), ours, written)
	return nil
}
