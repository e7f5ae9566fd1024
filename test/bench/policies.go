package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	policyCount = 100
	// withoutPolicies is ours, told that there is no CRD.
	withoutPolicies subject = "without-policies"
)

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

// measurePolicies runs two of ours side by side, because two windows in a row differ by more than
// the policies cost. Each has a proxy, and one of those hides the CRD.
func measurePolicies(ctx context.Context, b *bench, r *result) error {
	r.Title = fmt.Sprintf("healthy, %d nodes under %d policies", r.Nodes, policyCount)
	if !slices.Contains(b.subjects(), ours) {
		return nil
	}
	spec := clusterSpec{binaries: b.current, nodes: r.Nodes, renewInterval: 10 * time.Second, noPods: true}
	return b.withCluster(ctx, r, spec, func(ctx context.Context, c *cluster) error {
		if err := errors.Join(c.addPolicies(ctx), c.awaitHeartbeats(ctx, spec.renewInterval)); err != nil {
			return err
		}
		for _, s := range []subject{withoutPolicies, ours} {
			identity, err := c.identity(s)
			if err != nil {
				return err
			}
			way, err := proxy.Start(c.CA, identity)
			if err != nil {
				return err
			}
			defer way.Stop()
			if err := c.startBehind(ctx, s, way); err != nil {
				return err
			}
		}
		costs, err := c.measureWindow(ctx)
		none, many := costs[withoutPolicies], costs[ours]
		r.addBaseline("without policies", none)
		memory, cpu := peakRSS, cpu
		memory.Limit, cpu.Limit = new(1.1*none.peakMiB), new(1.1*none.cpuSecondsAMinute)
		r.add(memory, ours, many.peakMiB)
		r.add(cpu, ours, many.cpuSecondsAMinute)
		// A baseline that is busy would flatter the other.
		r.add(figure{Measure: "writes, housekeeping aside", Limit: new(0.0)}, ours, none.writes+many.writes)
		return err
	})
}

// startBehind starts one of the two, and checks that only ours gets to read the policies.
func (c *cluster) startBehind(ctx context.Context, s subject, way *proxy.Proxy) error {
	if s == withoutPolicies {
		way.Refuse(proxy.Resource(harness.Policies.Resource, "/apis/"+harness.Policies.GroupVersion().String()), http.StatusNotFound)
	}
	running, err := c.startAs(ctx, s, way.Config, "--leader-elect-resource-name="+string(s))
	if err != nil {
		return err
	}
	if err := running.settle(ctx); err != nil {
		return err
	}
	read := way.Count(proxy.All(proxy.Resource(harness.Policies.Resource), func(r proxy.Request) bool { return r.Status == http.StatusOK }))
	if (read > 0) != (s == ours) {
		return fmt.Errorf("%s read the policies %d times", s, read)
	}
	return nil
}

func (c *cluster) addPolicies(ctx context.Context) error {
	var manifest []byte
	for i := range policyCount {
		manifest = fmt.Appendf(manifest, policyText, i, poolLabel, 50+i)
	}
	return errors.Join(harness.InstallPolicies(ctx, c.ControlPlane), harness.Apply(ctx, c.Config, manifest))
}
