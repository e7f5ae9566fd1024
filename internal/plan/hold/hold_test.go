package hold

import (
	"errors"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newEnv() Env {
	env := Env{Settings: &policy.ManagerSettings{}, Emit: func(journal.Transition) {}}
	env.Monitor = reachability.NewMonitor(env.Settings, env.Emit, start)
	return env
}

// fixed always holds: the one node that it names, or else the whole cluster.
type fixed struct {
	stops  Work
	reason *records.Hold
	only   *liveness.TrackedNode
}

func (h fixed) Stops() Work                         { return h.stops }
func (h fixed) Covers(n *liveness.TrackedNode) bool { return h.only == nil || h.only == n }
func (fixed) Update() bool                          { return false }
func (h fixed) State(*liveness.TrackedNode) State   { return State{Reason: h.reason} }

func TestEachKindOfWorkNamesTheFirstHoldThatStopsIt(t *testing.T) {
	first := &records.Hold{Cause: records.Paused}
	second := &records.Hold{Cause: records.Blind}
	set := Set{all: []Hold{fixed{stops: Tainting, reason: first}, fixed{stops: Tainting | Evicting, reason: second}}}

	summary := set.On(&liveness.TrackedNode{})

	for work, want := range map[Work]*records.Hold{Tainting: first, Evicting: second, Marking: nil} {
		if got := summary.Against(work); got != want {
			t.Errorf("work %b is held by %v, want %v", work, got, want)
		}
	}
}

func TestAHoldOnOneNodeIsNoHoldOnOthers(t *testing.T) {
	held := &liveness.TrackedNode{}
	set := Set{monitor: newEnv().Monitor, all: []Hold{fixed{stops: Evicting, reason: &records.Hold{}, only: held}}}

	if summary := set.On(held); summary.Against(Evicting) == nil || !summary.OnNodeAlone(Evicting) {
		t.Errorf("its node has %+v, want it held alone", summary)
	}
	if summary := set.On(&liveness.TrackedNode{}); summary != (Summary{}) {
		t.Errorf("another node has %+v, want nothing", summary)
	}
	if active := set.Active(); len(active) > 0 {
		t.Errorf("the cluster has %v, want nothing", active)
	}
}

func TestPoliciesHoldOnlyUntilTheyHaveBeenReadOnce(t *testing.T) {
	h := Policies{Env: newEnv()}
	if h.State(nil).Reason == nil {
		t.Error("nothing holds before the first read")
	}
	denied := errors.New("denied")
	reads := []struct {
		err   error
		holds bool
	}{{denied, true}, {nil, false}, {denied, false}}
	for i, read := range reads {
		h.Take(read.err)
		if reason := h.State(nil).Reason; (reason != nil) != read.holds {
			t.Errorf("after read %d the reason is %v", i+1, reason)
		}
	}
}
