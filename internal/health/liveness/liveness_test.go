package liveness

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

// newNode returns a node that renews every 10s, has a grace period of 40s, and is first seen at 0.
func newNode(ready v1.ConditionStatus) (*Tracker, *TrackedNode) {
	discard := func(journal.Transition) {}
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 40 * time.Second
	tracker := NewTracker(reachability.NewMonitor(settings, discard, at(0)), discard)
	return tracker, tracker.Add(&cache.NodeInfo{
		Object: &kube.Node{Ready: ready},
		Lease:  &kube.Lease{Interval: 10 * time.Second},
		Match:  policy.Match{Settings: &policy.NodeSettings{GracePeriod: 40 * time.Second}},
	})
}

type event func(*Tracker, *TrackedNode)

func timePasses(*Tracker, *TrackedNode) {}

func leaseRenewed(t *Tracker, n *TrackedNode) {
	old := *n.Lease
	// The node's clock may be anywhere, and may even run backwards.
	n.Lease.Renewed = old.Renewed.Add(-time.Hour)
	t.LeaseChanged(n, &old)
}

func leaseEdited(t *Tracker, n *TrackedNode) {
	old := *n.Lease
	t.LeaseChanged(n, &old)
}

func statusPosted(t *Tracker, n *TrackedNode) {
	old := *n.Object
	n.Object.Heartbeat = t.monitor.Now()
	t.NodeChanged(n, &old)
}

func leaseRead(sent int) event {
	return func(t *Tracker, n *TrackedNode) {
		request := action.Request{Kind: action.ReadLease, At: at(sent)}
		n.Sent(&request)
		n.Attempts().LeaseRead.Record(action.Result{Request: request}, t.monitor.Now(), time.Minute)
	}
}

func stalledSince(second int) event {
	return func(t *Tracker, _ *TrackedNode) { t.monitor.Stalled(at(second)) }
}

func pingFails(t *Tracker, _ *TrackedNode) {
	t.monitor.PingDone(action.Result{Outcome: action.OK})
	t.monitor.PingDone(action.Result{Outcome: action.Lost})
}

func TestStateTransitions(t *testing.T) {
	type step struct {
		second int
		event  event
		want   State
	}
	tests := []struct {
		name  string
		ready v1.ConditionStatus
		steps []step
	}{
		{"only a read sent after the grace period confirms", v1.ConditionTrue, []step{
			{19, timePasses, Alive}, {20, timePasses, Late}, {39, timePasses, Late}, {40, timePasses, AwaitingLeaseRead},
			{41, leaseRead(39), AwaitingLeaseRead}, {41, leaseRead(41), Confirmed},
		}},
		{"blindness stops the clock, and then delays expiry", v1.ConditionTrue, []step{
			{65, stalledSince(35), Late}, {69, timePasses, Late}, {70, timePasses, AwaitingSight},
			{94, timePasses, AwaitingSight}, {95, timePasses, AwaitingLeaseRead},
		}},
		{"blindness takes back an expiry", v1.ConditionTrue, []step{
			{40, timePasses, AwaitingLeaseRead}, {41, pingFails, AwaitingSight}, {42, leaseRead(42), AwaitingSight},
		}},
		{"only a new renewTime is a heartbeat", v1.ConditionTrue, []step{
			{40, timePasses, AwaitingLeaseRead}, {40, leaseRead(40), Confirmed}, {41, leaseEdited, Confirmed},
			{41, leaseRenewed, Alive}, {60, timePasses, Alive}, {61, timePasses, Late},
		}},
		{"a posted status is a heartbeat", v1.ConditionTrue, []step{
			{30, timePasses, Late}, {30, statusPosted, Alive},
		}},
		{"a doubt needs a new read", v1.ConditionTrue, []step{
			{40, timePasses, AwaitingLeaseRead}, {40, leaseRead(40), Confirmed},
			{41, (*Tracker).Unconfirm, AwaitingLeaseRead}, {42, leaseRead(42), Confirmed},
		}},
		{"a node that is found Unknown gets only two intervals", v1.ConditionUnknown, []step{
			{19, timePasses, Alive}, {20, timePasses, AwaitingLeaseRead},
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			tracker, node := newNode(test.ready)
			for _, step := range test.steps {
				tracker.monitor.SetTime(at(step.second))
				step.event(tracker, node)
				tracker.PopQuiet()
				tracker.Update(node)
				if node.State() != step.want {
					t.Fatalf("%v at %ds, want %v", node.State(), step.second, step.want)
				}
			}
		})
	}
}

func TestAComebackLastsNineIntervalsFromTheFirstHeartbeat(t *testing.T) {
	tracker, node := newNode(v1.ConditionUnknown)
	for _, second := range []int{10, 30} {
		tracker.monitor.SetTime(at(second))
		leaseRenewed(tracker, node)
		tracker.Update(node)
		if got := node.Comeback().Until; !got.Equal(at(100)) {
			t.Errorf("after a renewal at %ds it lasts until %v, want %v", second, got, at(100))
		}
	}
}
