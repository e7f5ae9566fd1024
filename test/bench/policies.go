package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	policyCount = 100
	// withoutPolicies is ours, told that there is no CRD.
	withoutPolicies subject = "without-policies"
)

// policyText takes the number of a pool, the pools' label and a grace period in seconds.
// It sets every field. The rule's condition never holds.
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
	if !b.measures(ours) {
		return nil
	}
	spec := clusterSpec{binaries: b.programs.current, nodes: r.Nodes, renewInterval: defaultRenewInterval}
	return b.withCluster(ctx, r, spec, measurePoliciesOn)
}

func measurePoliciesOn(ctx context.Context, c *cluster) error {
	if err := c.addPolicies(ctx); err != nil {
		return err
	}
	if err := c.awaitHeartbeats(ctx); err != nil {
		return err
	}
	for _, s := range []subject{withoutPolicies, ours} {
		identity, err := c.identity(s)
		if err != nil {
			return err
		}
		front, err := proxy.Start(c.CA, identity)
		if err != nil {
			return err
		}
		defer front.Stop()
		if err := c.startBehind(ctx, s, front); err != nil {
			return err
		}
	}
	// The bare watch has a proxy too, so that its events arrive as the managers' do.
	watchFront, err := proxy.Start(c.CA, c.Config)
	if err != nil {
		return err
	}
	defer watchFront.Stop()
	costs, err := c.measureWindow(ctx, watchFront.Config)
	if err != nil {
		return err
	}

	r := c.result
	baseline := costs.of[withoutPolicies]
	withPolicies := costs.of[ours]
	r.addBaseline("without policies", baseline)
	r.add(peakRSSFigure.atMost(1.1*baseline.peakMiB), ours, withPolicies.peakMiB)
	// The extra CPU has been from 8% to 13% between runs, so it has no target.
	r.add(cpuFigure, ours, withPolicies.cpu)
	r.addBareWatch(costs)
	// The writes of both count, because a baseline that is busy would flatter the other.
	r.add(writesFigure, ours, baseline.writes+withPolicies.writes)
	return nil
}

// startBehind starts one of the two managers, and checks that only ours gets to read the policies.
func (c *cluster) startBehind(ctx context.Context, s subject, front *proxy.Proxy) error {
	policies := harness.Policies.Resource
	if s == withoutPolicies {
		discovery := "/apis/" + harness.Policies.GroupVersion().String()
		front.Refuse(proxy.Resource(policies, discovery), http.StatusNotFound)
	}
	running, err := c.startWith(ctx, s, front.Config, "--leader-elect-resource-name="+string(s))
	if err != nil {
		return err
	}
	if err := running.awaitQuiet(ctx); err != nil {
		return err
	}
	succeeded := func(r proxy.Request) bool { return r.Status == http.StatusOK }
	reads := front.Count(proxy.All(proxy.Resource(policies), succeeded))
	hasRead := reads > 0
	shouldRead := s == ours
	if hasRead != shouldRead {
		return fmt.Errorf("%s read the policies %d times", s, reads)
	}
	return nil
}

func (c *cluster) addPolicies(ctx context.Context) error {
	if err := harness.InstallPolicies(ctx, c.ControlPlane); err != nil {
		return err
	}
	var manifest []byte
	for pool := range policyCount {
		graceSeconds := 50 + pool
		manifest = fmt.Appendf(manifest, policyText, pool, poolLabel, graceSeconds)
	}
	return harness.Apply(ctx, c.Config, manifest)
}
