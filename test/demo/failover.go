package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	fencedNode = "a-1"
	// The other nodes have no policy, and so show the drop-in alone.
	fencingPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: metal}
spec: {nodeSelector: {matchLabels: {kubernetes.io/hostname: ` + fencedNode + `}}, fencing: {mode: Observe}}`
)

// startBMC returns the path of the device file.
func (s *stage) startBMC(ctx context.Context) (path string, err error) {
	if s.bmc, err = bmc.Start(s.cp.Dir); err != nil {
		return "", err
	}
	s.bmc.Set(fencedNode, func(system *bmc.System) { system.UUID = objects.SystemUUID(fencedNode) })
	path = filepath.Join(s.cp.Dir, "devices.yaml")
	return path, errors.Join(bmc.WriteFile(path, map[string][]string{fencedNode: {s.bmc.Entry(fencedNode)}}), harness.InstallFencing(ctx, s.cp))
}

func (s *stage) machineLosesPower(ctx context.Context) (err error) {
	s.announce("Opt-in: a policy has the BMC of %s asked. The real StatefulSet controller puts a pod with a volume there.", fencedNode)
	if err := harness.Apply(ctx, s.cp.Config, []byte(fencingPolicy)); err != nil {
		return err
	}
	if _, err := s.cp.StartControllerManager(s.cp.Config, stateful.Controllers, "--leader-elect=false"); err != nil {
		return err
	}
	if s.database, err = stateful.Start(ctx, s.cp, fencedNode, "c-0"); err != nil {
		return err
	}
	if err := s.awaitDatabase(ctx, 0); err != nil {
		return err
	}
	err = poll(ctx, "the manager to ask the BMC", func(context.Context) (bool, error) {
		return len(s.bmc.Get(fencedNode).Asked) > 0, nil
	})
	if err != nil {
		return err
	}
	s.announce("%s loses its power. The built-in controller would never replace this pod.", fencedNode)
	s.fleet.Kubelet(fencedNode).Silence()
	s.bmc.SetPower(fencedNode, bmc.Off)
	if err := s.awaitDatabase(ctx, 1); err != nil {
		return err
	}
	return s.status(ctx, "proved off")
}

func (s *stage) awaitDatabase(ctx context.Context, life int) error {
	err := poll(ctx, stateful.Pod+" to start", func(context.Context) (bool, error) {
		s.printTimeline()
		return !s.database.Life(life).Started.IsZero(), nil
	})
	if pod := s.database.Life(life); err == nil {
		fmt.Printf("%6.1fs  %-24s runs on %s, with its volume attached\n", pod.Started.Sub(s.sceneBegan).Seconds(), "pod/"+stateful.Pod, pod.Node)
	}
	return err
}
