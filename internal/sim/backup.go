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
		b.machines = append(b.machines, m.clone())
	}
	return b
}

func (s stored) clone() stored {
	s.pods = slices.Clone(s.pods)
	return s
}

// Restore puts the snapshot back, of which no watch tells. Unless the revision is
// bumped, the watches wait for versions that lie ahead, and so deliver nothing more.
func (b *Backup) Restore(bumped bool) {
	w := b.world
	b.restoreMachines()
	w.podEvents = nil
	if bumped {
		w.version += revisionBump
		return
	}
	w.version = b.version
	w.podsCompacted = 0
	for _, r := range w.replicas {
		r.silenceWatches()
	}
}

// restoreMachines gives each machine its objects back. One that is younger than the snapshot gets none.
func (b *Backup) restoreMachines() {
	for i, m := range b.world.machines {
		m.stored = stored{}
		if i < len(b.machines) {
			m.stored = b.machines[i].clone()
		}
		m.podsChanged = true
		if m.node == nil {
			m.Kill()
		}
	}
}

// silenceWatches makes every watch deliver nothing more, without telling the replica.
func (r *replica) silenceWatches() {
	for _, watch := range r.podWatches {
		watch.open = false
		watch.backlog = nil
	}
	for i := range r.watches {
		r.watches[i].open = false
		r.watches[i].backlog = nil
	}
}
