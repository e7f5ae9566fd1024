// Package reachability answers one question: could we have received a heartbeat?
//
// A node's silence is evidence only while this process runs, and the API server answers, takes writes and shows us
// the nodes' Leases. At any other time we are blind, and the Monitor's clock does not count that time against any
// node. Kubelets back off during an outage, so after one they also get some time to return (state.go).
//
// The Monitor learns of trouble from a small periodic read and from Leases that stop changing (probes.go). A watch
// can also stay open and deliver nothing, so the Monitor compares each watch with what other requests return
// (watches.go), and asks for lists in the place of a watch that lags (polls.go). It sends no request itself.
package reachability

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// Tick is the longest that a caller may leave between two calls of Update.
	Tick = 250 * time.Millisecond
	// EagerPeriod is how often we ask the API server while we are blind or have just been, so that
	// the short good periods of a flapping API server are found and counted.
	EagerPeriod = 500 * time.Millisecond
)

// Monitor tracks whether the API server is reachable, and is the clock of all decisions.
type Monitor struct {
	clock
	intervals
	settings *policy.ManagerSettings
	emit     journal.Stream

	watches [kube.FeedCount]resourceWatch
	// syncedAt is when both Nodes and Leases had first been listed.
	syncedAt time.Time

	// These are the latest proofs that the API server answers, takes writes, and hears from kubelets.
	lastAnswer  time.Time
	lastWrite   time.Time
	lastRenewal time.Time
	ping        ping

	recovery recovery
	// reported is the summary as of the last call of Changed.
	reported summary
}

// summary is the part of the Monitor that the plans of all unhealthy nodes depend on.
type summary struct {
	state          state
	leasesUnlisted bool
	stale          [kube.FeedCount]bool
}

// NewMonitor returns a Monitor that is not blind.
func NewMonitor(settings *policy.ManagerSettings, emit journal.Stream, now time.Time) *Monitor {
	return &Monitor{
		clock:      clock{now: now},
		intervals:  newIntervals(settings.GracePeriod.Duration),
		settings:   settings,
		emit:       emit,
		lastAnswer: now,
		lastWrite:  now,
		// A process that starts has not been acting, so its first call of Changed counts as resuming.
		reported: summary{state: recovering},
	}
}

// Changed reports whether anything that plans depend on has changed since the last call.
func (m *Monitor) Changed() bool {
	current := summary{state: m.state(), leasesUnlisted: m.LeasesUnlisted()}
	for resource := range kube.FeedCount {
		current.stale[resource] = m.Stale(resource)
	}
	previous := m.reported
	m.reported = current
	if current.state.trustsSilence() && !previous.state.trustsSilence() {
		m.recovery.resumedAt = m.now
	}
	return current != previous
}
