package fencing

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// proofLifetime is how long an answer stands for the present.
const proofLifetime = 15 * time.Second

// proof says that a machine is off. The zero value is none.
type proof struct {
	source records.ProofSource
	// until is when the proof lapses. One that has lapsed still says that the machine was last known to be off.
	until  time.Time
	reason string
	// overridesHolds says that not even a pause holds the release.
	overridesHolds bool
	// mustStayOff says that somebody may be at the machine, so that we never switch it on.
	mustStayOff bool
	// rebooting says that the machine has power, and that its kubelet may return at any moment.
	rebooting bool
}

// proofSources are the ways to know that a machine is off. Each asks for the reads that it lacks.
var proofSources = []func(*machine, identity) proof{
	(*machine).proofByOperator,
	(*machine).proofByDevices,
	(*machine).proofByWatchdog,
}

// findProof returns the first proof that stands, or else one that has lapsed.
// Every source runs each time, because each also keeps its own state up to date.
func (m *machine) findProof(identity identity) proof {
	var best proof
	for _, source := range proofSources {
		found := source(m, identity)
		if found.lastKnownOff() && !best.stands(m.now()) {
			best = found
		}
	}
	return best
}

// lastKnownOff is true of a proof that has lapsed too.
func (p proof) lastKnownOff() bool { return p.source != "" }

func (p proof) stands(now time.Time) bool { return now.Before(p.until) }

// needsRelease reports whether proof would lead to any write.
func (m *machine) needsRelease() bool {
	return plan.NeedsRelease(m.node.NodeInfo, m.Manager.TaintEviction, m.now())
}
