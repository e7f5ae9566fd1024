package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const policyCount = 100

// policyText sets every field. The rule's condition never holds.
const policyText = `---
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: pool-%[1]d}
spec:
  nodeSelector: {matchLabels: {%[2]s: "%[1]d"}}
  priority: %[1]d
  gracePeriod: %[3]ds
  startupGracePeriod: 5m
  podEvictionTimeout: 1m
  evictionRate: 0.5
  disruptionBudgetWait: 1m
  degradedAction: Taint
  kubeletAnswersHold: 0s
  maxAffected: 10%%
  conditions: [{type: KernelDeadlock, status: "True", for: 5m, action: Drain}]
`

// measurePolicies measures ours twice on one cluster: without the CRD, and with each node under one of many policies.
func measurePolicies(ctx context.Context, b *bench, r *result) error {
	r.Title = fmt.Sprintf("healthy, %d nodes under %d policies", r.Nodes, policyCount)
	if !slices.Contains(b.subjects(), ours) {
		return nil
	}
	spec := clusterSpec{binaries: b.current, nodes: r.Nodes, renewInterval: 10 * time.Second, noPods: true}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		none, err := c.costs(ctx, ours)
		if err != nil {
			return err
		}
		var manifest []byte
		for i := range policyCount {
			manifest = fmt.Appendf(manifest, policyText, i, poolLabel, 50+i)
		}
		if err := errors.Join(c.stop(ctx, c.controllers[0]), harness.InstallPolicies(ctx, c.ControlPlane), harness.Apply(ctx, c.Config, manifest)); err != nil {
			return err
		}
		many, err := c.costs(ctx, ours)
		r.addBaseline("without policies", none[ours])
		memory, cpu := peakRSS, cpu
		memory.Limit, cpu.Limit = new(1.1*none[ours].peakMiB), new(1.1*none[ours].cpuSecondsAMinute)
		r.add(memory, ours, many[ours].peakMiB)
		r.add(cpu, ours, many[ours].cpuSecondsAMinute)
		r.add(figure{Measure: "writes, housekeeping aside", Limit: new(0.0)}, ours, many[ours].writes)
		return err
	})
}
