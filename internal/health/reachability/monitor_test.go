package reachability

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

func at(seconds int) time.Time { return time.Date(2030, 1, 1, 0, 0, seconds, 0, time.UTC) }

// newMonitor returns a Monitor with a grace period of 40s, and so a renewal interval of 10s.
func newMonitor() *Monitor {
	settings := &policy.ManagerSettings{}
	settings.GracePeriod.Duration = 40 * time.Second
	return NewMonitor(settings, func(journal.Transition) {}, at(0))
}

func pingWorks(m *Monitor)  { m.PingDone(action.Result{Outcome: action.OK}) }
func pingFails(m *Monitor)  { m.PingDone(action.Result{Outcome: action.Lost}) }
func pingSent(m *Monitor)   { m.Ping(true) }
func writeWorks(m *Monitor) { m.WriteSeen() }
func writeFails(m *Monitor) { m.CanaryFailed(nil) }
func timePasses(m *Monitor) { m.Update(true, time.Time{}) }

func TestStateTransitions(t *testing.T) {
	type step struct {
		second int
		event  func(*Monitor)
		want   state
	}
	names := map[state]string{settled: "settled", blind: "blind", recovering: "recovering", flapping: "flapping"}
	tests := map[string][]step{
		"after a short outage kubelets get two intervals": {
			{1, pingFails, blind}, {5, pingWorks, recovering}, {24, timePasses, recovering}, {25, timePasses, settled},
		},
		"after a longer outage they get as long as it lasted": {
			{1, pingFails, blind}, {30, pingWorks, recovering}, {59, timePasses, recovering}, {60, timePasses, settled},
		},
		"they never get more than the grace period": {
			{1, pingFails, blind}, {600, pingWorks, recovering},
			{639, timePasses, recovering}, {640, timePasses, settled},
		},
		"a ping that hangs is a failure": {
			{1, pingSent, settled}, {11, timePasses, settled}, {12, timePasses, blind},
		},
		"a failed write is no blindness while others work": {
			{10, writeWorks, settled}, {22, writeFails, settled}, {23, writeFails, blind},
		},
		"blindness ends only when every cause has": {
			{20, pingFails, blind}, {20, writeFails, blind}, {21, pingWorks, blind}, {21, writeWorks, recovering},
		},
		"a stall is over by the time it is noticed": {
			{10, func(m *Monitor) { m.Stalled(at(5)) }, recovering}, {30, timePasses, settled},
		},
		"the good periods of a flapping API server add up": {
			{1, pingFails, blind}, {2, pingWorks, recovering},
			{17, pingWorks, recovering}, {18, pingFails, blind}, {19, pingWorks, recovering},
			{34, pingWorks, recovering}, {35, pingFails, blind}, {36, pingWorks, recovering},
			{45, timePasses, recovering}, {46, timePasses, flapping}, {56, timePasses, settled},
		},
	}
	for name, steps := range tests {
		t.Run(name, func(t *testing.T) {
			m := newMonitor()
			for _, step := range steps {
				m.SetTime(at(step.second))
				step.event(m)
				if got := m.state(); got != step.want {
					t.Fatalf("%s at %ds, want %s", names[got], step.second, names[step.want])
				}
			}
		})
	}
}

func TestTheTimeFromTheLastAnswerToTheNextDoesNotCount(t *testing.T) {
	m := newMonitor()
	start := m.Stamp()
	m.SetTime(at(10))
	pingWorks(m)
	m.SetTime(at(15))
	pingFails(m)
	m.SetTime(at(40))
	pingWorks(m)
	m.SetTime(at(45))
	if got := m.Since(start); got != 15*time.Second {
		t.Errorf("%v count, want the 10s before and the 5s after", got)
	}
}

func TestAWatchWithoutEventsIsStaleOnlyWhileItIsBehind(t *testing.T) {
	var w Watch
	newer := []kube.Object{&kube.Node{Meta: kube.Meta{Version: 7}}}

	w.Record(kube.Update{Source: kube.Relisted, Version: 5}, at(0))
	if w.Stale(at(100), at(0)) {
		t.Error("stale although nothing has changed")
	}
	w.Record(kube.Update{Source: kube.Fetched, Objects: newer}, at(100))
	if w.Stale(at(101), at(0)) || !w.Stale(at(102), at(0)) {
		t.Error("want it stale 2s after we read a newer object")
	}
	w.Record(kube.Update{Source: kube.Watched, Objects: newer}, at(103))
	if w.Stale(at(200), at(103)) {
		t.Error("stale although it has caught up")
	}
}
