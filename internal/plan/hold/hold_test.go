package hold

import (
	"errors"
	"go/ast"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/source"
)

func newEnv() Env {
	env := Env{Settings: &policy.ManagerSettings{}, Emit: func(journal.Transition) {}}
	env.Monitor = reachability.NewMonitor(env.Settings, env.Emit, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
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
func (fixed) Judge() bool                           { return false }
func (h fixed) State(*liveness.TrackedNode) State   { return State{Reason: h.reason} }

func TestEachKindOfWorkNamesTheFirstHoldThatStopsIt(t *testing.T) {
	first, second := &records.Hold{Cause: records.Paused}, &records.Hold{Cause: records.Blind}
	set := Set{all: []Hold{fixed{stops: Tainting, reason: first}, fixed{stops: Tainting | Evicting, reason: second}}}
	verdicts := set.On(&liveness.TrackedNode{})
	for work, want := range map[Work]*records.Hold{Tainting: first, Evicting: second, Marking: nil} {
		if got := verdicts.Against(work); got != want {
			t.Errorf("work %b is held by %v, want %v", work, got, want)
		}
	}
}

func TestAHoldOnOneNodeIsNoHoldOnOthers(t *testing.T) {
	held, other := &liveness.TrackedNode{}, &liveness.TrackedNode{}
	set := Set{monitor: newEnv().Monitor, all: []Hold{fixed{Evicting, &records.Hold{}, held}}}
	if v := set.On(held); v.Against(Evicting) == nil || v.Alone != Evicting {
		t.Errorf("its node has %+v, want it held alone", v)
	}
	if v := set.On(other); v != (Summary{}) || len(set.Active()) > 0 {
		t.Errorf("another node has %+v and the cluster %v, want nothing", v, set.Active())
	}
}

func TestPoliciesHoldOnlyUntilTheyHaveBeenReadOnce(t *testing.T) {
	h, denied := Policies{Env: newEnv()}, errors.New("denied")
	if h.State(nil).Reason == nil {
		t.Error("nothing holds before the first read")
	}
	for i, step := range []struct {
		err   error
		holds bool
	}{{denied, true}, {nil, false}, {denied, false}} {
		if h.Take(step.err); (h.State(nil).Reason != nil) != step.holds {
			t.Errorf("after read %d the reason is %v", i+1, h.State(nil).Reason)
		}
	}
}

func TestEveryHoldIsInTheSet(t *testing.T) {
	var declared, listed []string
	for _, f := range source.Declared[*ast.FuncDecl](t) {
		if f.Name.Name == "State" {
			declared = append(declared, source.Receiver(f))
		}
	}
	for _, hold := range NewSet(Env{}).all {
		listed = append(listed, reflect.Indirect(reflect.ValueOf(hold)).Type().Name())
	}
	slices.Sort(declared)
	if slices.Sort(listed); !slices.Equal(declared, listed) {
		t.Errorf("NewSet must list each type that has a State method once:\ndeclared %v\nlisted   %v", declared, listed)
	}
}
