package plan

import (
	"go/ast"
	"path"
	"reflect"
	"runtime"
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
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/source"
)

// troubles has, for each of some writes, a node that is due for it after a minute of silence.
var troubles = map[action.Kind]kube.Node{
	action.MarkUnknown:         {Ready: v1.ConditionTrue},
	action.UpdateNode:          {Ready: v1.ConditionFalse},
	action.MarkPodNotReady:     {Ready: v1.ConditionUnknown},
	action.SetDisruptionTarget: {Ready: v1.ConditionUnknown, Taints: []v1.Taint{{Key: v1.TaintNodeOutOfService, Effect: v1.TaintEffectNoExecute}}},
	action.DrainPod:            {Ready: v1.ConditionTrue, Taints: []v1.Taint{{Key: taints.UnhealthyKey, Effect: v1.TaintEffectNoSchedule}}},
	action.SetDegraded:         {Ready: v1.ConditionTrue},
}

// viewOf returns a leader's view of a degraded, silent node with one pod, beside one that is Ready.
func viewOf(object kube.Node) *View {
	start, discard := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), func(journal.Transition) {}
	manager := &policy.ManagerSettings{}
	manager.GracePeriod.Duration, manager.EvictionRate, manager.TaintEviction = 40*time.Second, 0.1, true
	match := policy.NewSet(manager.Settings).For(&object)
	s := reachability.NewMonitor(manager, discard, start)
	tracker := liveness.NewTracker(s, discard)
	object.Name = "a"
	v := &View{
		TrackedNode: tracker.Add(&cache.NodeInfo{
			Name: object.Name, Object: &object, Match: match, Clocks: eviction.Clocks(nil, &object, start),
			Pods: []*cache.PodInfo{{Pod: &kube.Pod{Ready: true, Movable: true}, Landed: start}},
		}),
		Degraded: degraded.Assessment{Degraded: true}, Conditions: conditions.Findings{Rule: &policy.Rule{}, Drain: true, Place: conditions.Placed},
		Membership: &zones.Membership{}, Coverage: podwatch.Current, Manager: manager, Monitor: s, Traffic: traffic.New(s, discard),
		Zones: zones.New(manager.Settings, s, tracker, discard, func(string) {}),
		Now:   start.Add(time.Minute), LedSince: start, LeaseShown: true, PauseFresh: true, PoliciesRead: true,
	}
	v.Zones.Place(v.Membership, v.TrackedNode.NodeInfo)
	v.Zones.Place(&zones.Membership{}, &cache.NodeInfo{Name: "b", Object: &kube.Node{Ready: v1.ConditionTrue}, Match: match})
	s.SetTime(v.Now)
	tracker.PopQuiet()
	look := action.Request{Kind: action.ReadLease, At: v.Now}
	v.Sent(&look)
	v.Attempts().LeaseRead.Record(action.Result{Request: look}, v.Now, time.Second)
	v.Silence = tracker.Judge(v.TrackedNode)
	return v
}

func TestPlanningChangesNothingAndGivesTheSamePlanTwice(t *testing.T) {
	// Planning into the plan of another node shows that nothing of an old one is left.
	var reused Plan
	for kind, object := range troubles {
		v := viewOf(object)
		// Pods without a request share one Attempts, to which the view has no pointer.
		everything := func() string { return dump.ForHash(v) + dump.ForHash(v.Pods[0].Attempts()) }
		before := everything()
		var plan Plan
		if Make(v, &plan); !slices.ContainsFunc(plan.Intents, func(i Intent) bool { return i.Send == kind }) {
			t.Errorf("%s is missing from %+v", kind, plan.Intents)
		}
		for class := range action.ClassCount {
			Next(v, &plan, class)
		}
		if Make(v, &reused); !reflect.DeepEqual(plan, reused) {
			t.Errorf("%s: first %+v\nthen %+v", kind, plan, reused)
		}
		if everything() != before {
			t.Errorf("%s: planning changed the view", kind)
		}
	}
}

func TestAStandbyFollowsPodsButPlansNoWrite(t *testing.T) {
	for kind, object := range troubles {
		v, plan := viewOf(object), &Plan{}
		v.LedSince = time.Time{}
		if Make(v, plan); !plan.PodsMatter || slices.ContainsFunc(plan.Intents, func(i Intent) bool { return i.Send != "" && i.Send.IsWrite() }) {
			t.Errorf("%s: got %+v", kind, plan)
		}
	}
}

// A rule is a method of planner that takes and returns nothing.
func TestALeaderFollowsEveryRule(t *testing.T) {
	var declared, listed []string
	for _, f := range source.Declared[*ast.FuncDecl](t) {
		if source.Receiver(f) == "planner" && f.Type.Params.NumFields()+f.Type.Results.NumFields() == 0 {
			declared = append(declared, f.Name.Name)
		}
	}
	for _, rule := range leadersRules {
		listed = append(listed, path.Ext(runtime.FuncForPC(reflect.ValueOf(rule).Pointer()).Name())[1:])
	}
	slices.Sort(declared)
	if slices.Sort(listed); !slices.Equal(declared, listed) {
		t.Errorf("leadersRules must list each rule once:\ndeclared %v\nlisted   %v", declared, listed)
	}
}
