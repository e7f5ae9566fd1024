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

// subject is a Ready node that renews every 10s, is allowed 40s, and was last heard at 0.
type subject struct {
	*testing.T
	tracker *Tracker
	node    *TrackedNode
}

func newSubject(t *testing.T) subject {
	settings, discard := &policy.ManagerSettings{}, func(journal.Transition) {}
	settings.GracePeriod.Duration = 40 * time.Second
	tracker := NewTracker(reachability.NewMonitor(settings, discard, at(0)), discard)
	return subject{t, tracker, tracker.Add(&cache.NodeInfo{
		Object: &kube.Node{Ready: v1.ConditionTrue}, Lease: &kube.Lease{Interval: 10 * time.Second},
		Match: policy.Match{Settings: &policy.NodeSettings{GracePeriod: 40 * time.Second}},
	})}
}

func (s subject) expect(second int, want State) {
	s.Helper()
	s.tracker.monitor.SetTime(at(second))
	s.tracker.PopQuiet()
	if s.tracker.Judge(s.node); s.node.State() != want {
		s.Fatalf("%v at %ds, want %v", s.node.State(), second, want)
	}
}

// look answers a read of the Lease that was sent at some time.
func (s subject) look(sent int) {
	request := action.Request{Kind: action.ReadLease, At: at(sent)}
	s.node.Sent(&request)
	s.node.Attempts().LeaseRead.Record(action.Result{Request: request}, s.tracker.monitor.Now(), time.Minute)
}

func TestOnlyALookAfterTheGracePeriodConfirmsSilence(t *testing.T) {
	s := newSubject(t)
	s.expect(19, Alive)
	s.expect(20, Late)
	s.expect(39, Late)
	s.expect(40, Expired)
	s.look(39)
	s.expect(41, Expired)
	s.look(41)
	s.expect(41, Confirmed)
}

func TestBlindnessStopsTheClockAndThenDelaysExpiry(t *testing.T) {
	s := newSubject(t)
	s.tracker.monitor.SetTime(at(65))
	s.tracker.monitor.Stalled(at(35))
	s.expect(69, Late)
	s.expect(70, Lapsed)
	s.expect(94, Lapsed)
	s.expect(95, Expired)
}

func TestOnlyANewRenewalTimeIsAHeartbeat(t *testing.T) {
	s := newSubject(t)
	s.expect(40, Expired)
	s.look(40)
	s.expect(40, Confirmed)
	old := *s.node.Lease
	s.tracker.LeaseChanged(s.node, &old)
	s.expect(41, Confirmed)
	// The node's clock may be anywhere.
	s.node.Lease.Renewed = at(-3600)
	s.tracker.LeaseChanged(s.node, &old)
	s.expect(60, Alive)
	s.expect(61, Late)
}
