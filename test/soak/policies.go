package main

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// sickness is the condition that the rules of the policies gpu and repair act on.
const sickness corev1.NodeConditionType = "KernelDeadlock"

// policyKinds each draw a version of one policy.
var policyKinds = []func(dice) observer.Policy{edgePolicy, spotPolicy, gpuPolicy, metalPolicy, rackPolicy, repairPolicy}

// edgePolicy is patient with silent nodes.
func edgePolicy(d dice) observer.Policy {
	return observer.Policy{
		Name:               "edge",
		Selector:           pool("edge"),
		Grace:              d.seconds(7, 9),
		PodEvictionTimeout: new(oneOf(d, observer.Never, observer.Never, observer.Never, 9*time.Second)),
		KeepPodsReady:      !d.oneIn(5),
		ExcludeDisruption:  !d.oneIn(3),
	}
}

// spotPolicy is hasty, and has a queue of its own.
func spotPolicy(d dice) observer.Policy {
	return observer.Policy{
		Name:               "spot",
		Selector:           pool("spot"),
		Grace:              d.seconds(4, 5),
		EvictionRate:       oneOf(d, 0.5, 3),
		PodEvictionTimeout: new(oneOf(d, 0, 2*time.Second)),
		BudgetWait:         new(oneOf(d, 0, time.Second)),
	}
}

// gpuPolicy has a condition rule.
func gpuPolicy(d dice) observer.Policy {
	return observer.Policy{
		Name:       "gpu",
		Selector:   pool("gpu"),
		BudgetWait: oneOf(d, nil, new(7*time.Second)),
		Rule: &observer.ConditionRule{
			Type:        sickness,
			For:         3 * time.Second,
			Drain:       !d.oneIn(4),
			MaxAffected: d.between(1, 2),
		},
	}
}

// metalPolicy has fencing.
func metalPolicy(d dice) observer.Policy {
	mode := oneOf(d, observer.Observe, observer.PowerOff, observer.PowerOff, observer.PowerOff)
	return observer.Policy{Name: "metal", Selector: pool("metal"), Fencing: mode}
}

// rackPolicy competes with the others. At their priority it loses to three by name, and wins over repair and spot.
func rackPolicy(d dice) observer.Policy {
	return observer.Policy{
		Name:              "rack",
		Selector:          rack(d.IntN(2)),
		Priority:          oneOf[int32](d, -1, 0, 1),
		Grace:             oneOf(d, 0, 8*time.Second),
		EvictionRate:      oneOf(d, 0, 0.5),
		ExcludeDisruption: d.oneIn(2),
	}
}

func randomPolicy(d dice) observer.Policy {
	draw := oneOf(d, policyKinds...)
	return draw(d)
}

func (s *soak) createPolicies(ctx context.Context, d dice) error {
	if err := harness.InstallFencing(ctx, s.cp); err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(s.cp.Config)
	if err != nil {
		return err
	}
	s.policies = client.Resource(api.Resource)
	for _, draw := range policyKinds {
		if err := s.applyPolicy(ctx, draw(d)); err != nil {
			return err
		}
	}
	return nil
}

// editPolicy is not undone: the cluster must converge under whatever policies stand at the end.
func (s *soak) editPolicy(ctx context.Context, d dice) error {
	p := randomPolicy(d)
	s.logFault("policy edited", "%s", p.Name)
	return s.applyPolicy(ctx, p)
}

// deletePolicy creates another of the same name later.
func (s *soak) deletePolicy(ctx context.Context, d dice) error {
	p := randomPolicy(d)
	length := d.seconds(1, 18)
	s.logFault("policy deleted", "%s for %v", p.Name, length)
	stored := s.observer.WillDeletePolicy(p.Name)
	// Delete would need a NotFound to be ignored, which an API server that has just started may give for the whole CRD.
	byName := metav1.ListOptions{FieldSelector: "metadata.name=" + p.Name}
	err := retry(ctx, func() error { return s.policies.DeleteCollection(ctx, metav1.DeleteOptions{}, byName) })
	if err != nil {
		return err
	}
	stored(time.Now())
	s.journal.Printf("POLICY %s is gone", p.Name)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	return s.applyPolicy(ctx, p)
}

func (s *soak) applyPolicy(ctx context.Context, p observer.Policy) error {
	manifest, err := json.Marshal(api.NodeLifecyclePolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.Resource.GroupVersion().String(), Kind: "NodeLifecyclePolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: p.Name},
		Spec:       specOf(p),
	})
	if err != nil {
		return err
	}
	stored := s.observer.WillApplyPolicy(p)
	asSoak := metav1.PatchOptions{FieldManager: "soak"}
	err = retry(ctx, func() error {
		_, err := s.policies.Patch(ctx, p.Name, types.ApplyPatchType, manifest, asSoak)
		return err
	})
	if err != nil {
		return err
	}
	stored(time.Now())
	s.journal.Printf("POLICY %s is %s", p.Name, manifest)
	return nil
}

// specOf translates the observer's idea of a policy into the API's.
func specOf(p observer.Policy) api.Spec {
	spec := api.Spec{
		NodeSelector:      api.SelectLabel(p.Selector.Key, p.Selector.Value),
		Priority:          p.Priority,
		KeepPodsReady:     p.KeepPodsReady,
		ExcludeDisruption: p.ExcludeDisruption,
	}
	if p.Grace != 0 {
		spec.GracePeriod = api.Duration(p.Grace.String())
	}
	if p.PodEvictionTimeout != nil {
		spec.PodEvictionTimeout = timeoutOf(*p.PodEvictionTimeout)
	}
	if p.BudgetWait != nil {
		spec.DisruptionBudgetWait = api.Duration(p.BudgetWait.String())
	}
	if p.EvictionRate != 0 {
		spec.EvictionRate = &p.EvictionRate
	}
	if p.Fencing != "" {
		spec.Fencing = &api.Fencing{Mode: api.FencingMode(p.Fencing), PowerOn: true}
	}
	if p.Rule != nil {
		spec.Conditions = []api.ConditionRule{ruleOf(*p.Rule)}
		spec.MaxAffected = new(intstr.FromInt(p.Rule.MaxAffected))
	}
	if p.Reboots > 0 {
		spec.Conditions[0].Action = api.StartRepair
		spec.Repair = repairOf(p.Reboots)
	}
	return spec
}

func timeoutOf(timeout time.Duration) api.Timeout {
	if timeout == observer.Never {
		return api.Never
	}
	return api.Timeout(timeout.String())
}

func ruleOf(r observer.ConditionRule) api.ConditionRule {
	rule := api.ConditionRule{
		Type:   string(r.Type),
		Status: "True",
		For:    api.Duration(r.For.String()),
		Action: api.NoSchedule,
	}
	if r.Drain {
		rule.Action = api.Drain
	}
	return rule
}
