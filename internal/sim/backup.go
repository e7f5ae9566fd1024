package sim

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// revisionBump is what an operator adds to a restored store's revision, so that versions do not repeat.
const revisionBump = 1e9

// Backup is a snapshot of the nodes, Leases and pods.
type Backup struct {
	world    *World
	version  kube.Version
	machines []stored
}

// Backup takes a snapshot.
func (w *World) Backup() *Backup {
	b := &Backup{world: w, version: w.version}
	for _, m := range w.machines {
		b.machines = append(b.machines, stored{m.node, m.lease, slices.Clone(m.pods)})
	}
	return b
}

// Restore puts the snapshot back, of which no watch tells. Unless the revision is
// bumped, the watches wait for versions that lie ahead, and so deliver nothing more.
func (b *Backup) Restore(bumped bool) {
	w := b.world
	for i, m := range w.machines {
		m.stored, m.podsChanged = stored{}, true
		if i < len(b.machines) {
			m.stored = b.machines[i]
			m.pods = slices.Clone(m.pods)
		}
		if m.node == nil {
			m.Kill()
		}
	}
	w.podEvents = nil
	if bumped {
		w.version += revisionBump
		return
	}
	w.version, w.forgottenPods = b.version, 0
	for _, r := range w.replicas {
		for _, watch := range r.podWatches {
			watch.open, watch.backlog = false, nil
		}
		for i := range r.watches {
			r.watches[i].open, r.watches[i].backlog = false, nil
		}
	}
}
