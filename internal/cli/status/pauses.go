package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// Scope is what a pause covers: one node, the nodes that a label selector matches, or the whole cluster.
type Scope struct {
	Node     string
	Selector string
}

// WholeCluster is the scope that has neither a node nor a selector.
var WholeCluster = Scope{}

// String names the scope for people.
func (s Scope) String() string {
	if s == WholeCluster {
		return "the whole cluster"
	}
	return records.ScopedPause{Node: s.Node, Selector: s.Selector}.Scope()
}

// Pause is a pause with its scope. The commands know only this kind, although the pause of the whole
// cluster is stored apart from the others.
type Pause struct {
	Scope Scope
	records.Pause
}

// PausesOf converts the stored pauses of nodes and selectors.
func PausesOf(stored []records.ScopedPause) []Pause {
	var pauses []Pause
	for _, p := range stored {
		pauses = append(pauses, Pause{Scope: Scope{Node: p.Node, Selector: p.Selector}, Pause: p.Pause})
	}
	return pauses
}

// Pauses returns every pause in the report, with that of the whole cluster first.
func (r *Report) Pauses() []Pause {
	var pauses []Pause
	if i := slices.IndexFunc(r.Holds, isPause); i >= 0 {
		pauses = append(pauses, Pause{Scope: WholeCluster, Pause: r.Holds[i].Pause()})
	}
	return append(pauses, PausesOf(r.ScopedPauses)...)
}

func isPause(hold records.Hold) bool { return hold.Cause == records.Paused }

// addPauses replaces the pauses that the leader has reported by those in the ConfigMaps, which are
// fresher and also bind whoever leads next.
func (r *Reader) addPauses(ctx context.Context, report *Report) error {
	if err := r.addClusterPause(ctx, report); err != nil {
		return err
	}
	r.addScopedPauses(ctx, report)
	return nil
}

func (r *Reader) addClusterPause(ctx context.Context, report *Report) error {
	report.Holds = slices.DeleteFunc(report.Holds, isPause)
	record, err := r.getRecord(ctx, r.Home.PauseName())
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the pause record: %w", err)
	}
	pause, err := records.ReadPause(record, report.Now)
	if err != nil {
		report.warn(err.Error())
	}
	if pause.Active(report.Now) {
		report.Holds = slices.Insert(report.Holds, 0, *pause.Hold())
	}
	return nil
}

func (r *Reader) addScopedPauses(ctx context.Context, report *Report) {
	// An operator may lack the right to read this ConfigMap. The leader's list then stands.
	if record, err := r.getRecord(ctx, r.Home.ScopedPausesName()); err == nil {
		pauses, malformed := records.ReadScopedPauses(record, report.Now)
		if malformed != nil {
			report.warn(malformed.Error())
		}
		report.ScopedPauses = pauses
	}
	report.ScopedPauses = slices.DeleteFunc(report.ScopedPauses, func(p records.ScopedPause) bool {
		return !p.Active(report.Now)
	})
}

// AwaitPauses waits until the leader's status shows, for each scope, a pause that ends at the given
// time. For a time that has passed, such as the zero time, it waits until those scopes have no pause.
func (r *Reader) AwaitPauses(ctx context.Context, scopes []Scope, until time.Time) error {
	return r.awaitLeader(ctx, func(report *Report) bool {
		// A scope that has no pause has the zero time as its end.
		shownEnds := map[Scope]time.Time{}
		for _, pause := range report.Pauses() {
			shownEnds[pause.Scope] = pause.Until
		}
		var wantedEnd time.Time
		if report.Now.Before(until) {
			wantedEnd = until
		}
		for _, scope := range scopes {
			if !shownEnds[scope].Equal(wantedEnd) {
				return false
			}
		}
		return true
	})
}
