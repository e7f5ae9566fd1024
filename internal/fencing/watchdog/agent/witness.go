package agent

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// ward is one epoch of an agent whose witness we are.
type ward struct {
	record watchdog.Record
	// lastYes starts at our first sight of the epoch, since an earlier process may have said yes until then.
	lastYes time.Duration
	// revoked stays set even if the record goes back, as it does when etcd is restored.
	revoked bool
}

// followWards brings the wards up to date with the watch.
//
// There are none until the watch has shown our own registration. It has then shown every revocation that
// an earlier process of this node may have acknowledged.
func (a *Agent) followWards() {
	isWard := func(name string) bool {
		return a.registered && name != a.config.Node && slices.Contains(a.records[name].State.Witnesses, a.config.Node)
	}
	maps.DeleteFunc(a.wards, func(name string, _ *ward) bool { return !isWard(name) })
	for name, record := range a.records {
		if !isWard(name) {
			continue
		}
		w := a.wards[name]
		if w == nil || w.record.State.Epoch != record.State.Epoch {
			w = &ward{lastYes: a.now}
			a.wards[name] = w
		}
		w.record = record
		w.revoked = w.revoked || record.Revoked()
	}
}

// IsWard reports whether a key is that of an agent whose witness we are.
func (a *Agent) IsWard(key string) bool {
	for _, w := range a.wards {
		if w.record.State.Key == key {
			return true
		}
	}
	return false
}

// Asked answers the request of a peer that has proved that it has a key. Only the record of the node that it
// names counts, because any agent can copy a key and an epoch into its own.
//
// An epoch that is disarmed still gets a yes. It can never be revoked, and its agent may not know that its write
// has landed.
func (a *Agent) Asked(now time.Duration, node, key, epoch string) (yes bool) {
	w := a.wards[node]
	if w == nil || w.revoked || w.record.State.Key != key || w.record.State.Epoch != epoch {
		return false
	}
	w.lastYes = now
	return true
}

// reports returns what we have to tell of our wards, and whether that must be repeated even if it is no news.
func (a *Agent) reports() (reports []watchdog.Report, repeat bool) {
	for name, w := range a.wards {
		state := w.record.State
		if state.Phase != watchdog.Armed || !w.revoked && !a.reached(w.lastYes+watchdog.FirstReportAfter) {
			continue
		}
		report := watchdog.Report{Node: name, Epoch: state.Epoch, SinceYes: a.now - w.lastYes, Acknowledged: w.revoked}
		reports = append(reports, report)
		// The manager believes only a run of reports, so the run starts a little ahead.
		mayBeRevoked := !w.revoked && w.record.Assignment.ResetAfter > 0
		if mayBeRevoked && a.reached(w.lastYes+state.ResetAfter-watchdog.ReportPeriod) {
			repeat = true
		}
	}
	slices.SortFunc(reports, func(a, b watchdog.Report) int { return strings.Compare(a.Node, b.Node) })
	return reports, repeat
}
