package main

import (
	"context"
	"path/filepath"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	fencedNode = "a-1"
	spareNode  = "c-0"
	// The earlier scenes have no policy, and so show the drop-in alone.
	fencingPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: metal}
spec: {nodeSelector: {matchLabels: {kubernetes.io/hostname: ` + fencedNode + `}}, fencing: {mode: Observe}}`
)

// startBMC gives two nodes a BMC that reports their UUID, and returns the path of the device file.
func (s *stage) startBMC(ctx context.Context) (string, error) {
	if err := harness.InstallFencing(ctx, s.cp); err != nil {
		return "", err
	}
	var err error
	s.bmc, err = bmc.Start(s.cp.Dir)
	if err != nil {
		return "", err
	}
	entries := map[string][]string{}
	for _, node := range []string{fencedNode, brokenNode} {
		s.bmc.Set(node, func(system *bmc.System) { system.UUID = objects.SystemUUID(node) })
		entries[node] = []string{s.bmc.Entry(node)}
	}
	path := filepath.Join(s.cp.Dir, "devices.yaml")
	return path, bmc.WriteFile(path, entries)
}

func (s *stage) machineLosesPower(ctx context.Context) error {
	s.announce("Opt-in: a policy has the BMC of %s asked. "+
		"The real StatefulSet controller puts a pod with a volume there.", fencedNode)
	// The next scene's policy comes now, since a new one takes no step for a grace period.
	if err := harness.Apply(ctx, s.cp.Config, []byte(fencingPolicy+"\n---"+repairPolicy)); err != nil {
		return err
	}
	if err := s.startDatabase(ctx); err != nil {
		return err
	}
	asked := func() bool { return len(s.bmc.Get(fencedNode).Asked) > 0 }
	if err := s.await(ctx, "the manager to ask the BMC", asked); err != nil {
		return err
	}

	s.announce("%s loses its power. The built-in controller would never replace this pod.", fencedNode)
	s.fleet.Kubelet(fencedNode).Silence()
	s.bmc.SetPower(fencedNode, bmc.Off)
	if err := s.awaitDatabase(ctx, 1); err != nil {
		return err
	}
	return s.showStatus(ctx, "known to be off")
}

// startDatabase returns once the StatefulSet's pod runs on the fenced node.
func (s *stage) startDatabase(ctx context.Context) error {
	_, err := s.cp.StartControllerManager(s.cp.Config, stateful.Controllers, "--leader-elect=false")
	if err != nil {
		return err
	}
	s.database, err = stateful.Start(ctx, s.cp, fencedNode, spareNode)
	if err != nil {
		return err
	}
	return s.awaitDatabase(ctx, 0)
}

// awaitDatabase waits for the nth pod of the StatefulSet to start, counted from 0.
func (s *stage) awaitDatabase(ctx context.Context, n int) error {
	started := func() bool { return !s.database.Life(n).Started.IsZero() }
	if err := s.await(ctx, stateful.Pod+" to start", started); err != nil {
		return err
	}
	life := s.database.Life(n)
	s.printChange(recorder.Change{
		At:     life.Started,
		Object: "pod/" + stateful.Pod,
		What:   "runs on " + life.Node + ", with its volume attached",
	})
	return nil
}
