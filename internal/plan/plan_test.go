package plan

import (
	"reflect"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/dump"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/traffic"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// dueFor has, for each of some writes, a node that is due for it after a minute of silence.
var dueFor = map[action.Kind]kube.Node{
	action.MarkUnknown:     {Ready: v1.ConditionTrue},
	action.UpdateNode:      {Ready: v1.ConditionFalse},
	action.MarkPodNotReady: {Ready: v1.ConditionUnknown},
	action.SetDisruptionTarget: {
		Ready:  v1.ConditionUnknown,
		Taints: []v1.Taint{{Key: v1.TaintNodeOutOfService, Effect: v1.TaintEffectNoExecute}},
	},
	action.DrainPod: {
		Ready:  v1.ConditionTrue,
		Taints: []v1.Taint{{Key: taints.UnhealthyKey, Effect: v1.TaintEffectNoSchedule}},
	},
	action.SetDegraded: {Ready: v1.ConditionTrue},
}

// freshView returns a leader's view of a node with one pod, just heard, beside another node that is Ready.
func freshView(object kube.Node) (*View, *liveness.Tracker) {
	discard := func(journal.Transition) {}
	manager := &policy.ManagerSettings{}
	manager.GracePeriod.Duration = 40 * time.Second
	manager.EvictionRate = 0.1
	manager.TaintEviction = true
	match := policy.NewSet(manager.Settings).For(&object)
	monitor := reachability.NewMonitor(manager, discard, start)
	tracker := liveness.NewTracker(monitor, discard)

	object.Name = "a"
	info := &cache.NodeInfo{
		Name:   object.Name,
		Object: &object,
		Match:  match,
		Clocks: eviction.Clocks(nil, &object, start),
		Pods:   []*cache.PodInfo{{Pod: &kube.Pod{Ready: true, Movable: true}, ArrivedAt: start}},
	}
	v := &View{
		TrackedNode:  tracker.Add(info),
		Membership:   &zones.Membership{},
		Coverage:     podwatch.Current,
		Manager:      manager,
		Monitor:      monitor,
		Zones:        zones.New(manager.Settings, monitor, tracker, discard, func(string) {}),
		Traffic:      traffic.New(monitor, discard),
		Now:          start,
		LeaderSince:  start,
		PauseFresh:   true,
		PoliciesRead: true,
	}
	v.Zones.Recount(v.Membership, info)
	other := &cache.NodeInfo{Name: "b", Object: &kube.Node{Ready: v1.ConditionTrue}, Match: match}
	v.Zones.Recount(&zones.Membership{}, other)
	return v, tracker
}

// troubledView is freshView a minute later. The node is silent and degraded, and a condition rule drains it.
func troubledView(object kube.Node) *View {
	v, tracker := freshView(object)
	v.Degraded = degraded.Assessment{Degraded: true}
	v.Conditions = conditions.Findings{Rule: &policy.Rule{}, Drain: true, Place: conditions.Placed}
	v.Now = start.Add(time.Minute)
	v.Monitor.SetTime(v.Now)
	tracker.PopQuiet()

	read := action.Request{Kind: action.ReadLease, At: v.Now}
	v.Sent(&read)
	v.Attempts().LeaseRead.Record(action.Result{Request: read}, v.Now, time.Second)
	v.Countdown = tracker.Update(v.TrackedNode)
	v.SilenceVerified = true
	return v
}

func TestPlanningChangesNothingAndGivesTheSamePlanTwice(t *testing.T) {
	for kind, object := range dueFor {
		v := troubledView(object)
		// Pods without a request share one Attempts, to which the view has no pointer.
		everything := func() string { return dump.ForHash(v) + dump.ForHash(v.Pods[0].Attempts()) }
		before := everything()

		plan := Make(v)
		for class := range action.ClassCount {
			Next(v, &plan, class)
		}

		if !slices.ContainsFunc(plan.Intents, func(i Intent) bool { return i.Send == kind }) {
			t.Errorf("%s is missing from %+v", kind, plan.Intents)
		}
		if second := Make(v); !reflect.DeepEqual(plan, second) {
			t.Errorf("%s: first %+v\nthen %+v", kind, plan, second)
		}
		if everything() != before {
			t.Errorf("%s: planning changed the view", kind)
		}
	}
}

func TestAStandbyWatchesPodsButPlansNoWrite(t *testing.T) {
	isWrite := func(i Intent) bool { return i.Send != "" && i.Send.IsWrite() }
	for kind, object := range dueFor {
		v := troubledView(object)
		v.LeaderSince = time.Time{}
		plan := Make(v)
		if !plan.WatchPods || slices.ContainsFunc(plan.Intents, isWrite) {
			t.Errorf("%s: got %+v", kind, plan)
		}
	}
}

func TestAHealthyNodeNeedsNothingAndCostsNoAllocation(t *testing.T) {
	v, _ := freshView(kube.Node{Ready: v1.ConditionTrue})
	if plan := Make(v); !reflect.DeepEqual(plan, Plan{At: v.Now}) {
		t.Errorf("got %+v, want an empty plan", plan)
	}
	if allocations := testing.AllocsPerRun(10, func() { Make(v) }); allocations > 0 {
		t.Errorf("got %v allocations, want none", allocations)
	}
}

func TestATaintWaitsForALiveReadOfThePauses(t *testing.T) {
	for _, fresh := range []bool{true, false} {
		v := troubledView(kube.Node{Ready: v1.ConditionUnknown})
		v.PauseFresh = fresh
		turn := awaitTaintTurn(v)
		if turn.granted != fresh || turn.ForPauseRead == fresh {
			t.Errorf("with PauseFresh=%v got %+v", fresh, turn)
		}
	}
}

func TestAnEvictionAsksToBeRunAgainAtTheDeadline(t *testing.T) {
	v := troubledView(dueFor[action.SetDisruptionTarget])
	v.Pods[0].Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists, TolerationSeconds: new(int64(90))}}

	got := evictPods(v)

	deadline := start.Add(90 * time.Second)
	if !got.RequeueAt.At.Equal(deadline) {
		t.Errorf("it is run again at %v, want %v", got.RequeueAt.At, deadline)
	}
	if want := []Intent{{Step: Evict, About: "1 pod", At: deadline}}; !reflect.DeepEqual(got.intents, want) {
		t.Errorf("got %+v, want %+v", got.intents, want)
	}
}
