package fencing

import (
	"cmp"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// proofLifetime is how long an Off stands for the present.
const proofLifetime = 15 * time.Second

// proof is the latest Off from every device that a read of the Lease has followed.
type proof struct {
	// asked is when the first such Off was asked for, and found when the last device had given it.
	asked, found time.Time
	lapses       time.Time
	// vetted says that no other node fell silent with it.
	vetted bool
}

// judgeProof takes an Off only for a node that has missed a renewal: a healthy one also shows no
// new heartbeat for most of each interval, whatever has become of the machine on its plug.
func (t *Tracker) judgeProof(n *Node) {
	v, p, now := &n.verdict, &n.proof, t.monitor.Now()
	heard, _ := n.Heard()
	if v.Flaw.Disqualifies() || heard.After(p.asked) {
		*p = proof{}
	}
	// What was asked before a blind spell, a freeze above all, may be of any age.
	current := func(d *device) bool { return d.asked.After(heard) && !d.asked.Before(t.monitor.Regained()) }
	if !v.Flaw.Disqualifies() && n.all(current) {
		byOff := func(a, b *device) int { return a.off.Compare(b.off) }
		first, last := slices.MinFunc(n.devices, byOff), slices.MaxFunc(n.devices, byOff)
		n.lastOff = last.off
		p.asked, p.found = cmp.Or(p.asked, first.asked), cmp.Or(p.found, last.off)
		switch lapses := first.off.Add(proofLifetime); {
		case !v.Missed || !now.Before(lapses):
		case n.Attempts().LeaseRead.Asked.Before(last.off):
			v.Unchecked = true
		default:
			p.lapses = lapses
			for _, d := range n.devices {
				d.unchecked = false
			}
		}
	}
	v.WasOff, v.Cycled = !p.lapses.IsZero(), n.lastOff.After(heard)
	if v.Proved = now.Before(p.lapses) && n.all(current) && !t.monitor.Blind(); v.Proved {
		v.RequeueAt.Set(now, p.lapses)
	}
}

// Off reports whether a node is known to be off, however old the proof. It is no sign of trouble in the network.
func (t *Tracker) Off(item *liveness.TrackedNode) bool {
	v := t.VerdictOn(item)
	return v.WasOff || v.Proved || item.FoundUnknown() && taints.IsReleased(item.Object) && v.Power != power.On
}

// word is our first sight of the note ConfirmedOff.
type word struct {
	note string
	seen time.Time
}

// judgeWord goes by a read of the Lease that follows the word, since our copy may be older than the operator's.
func (t *Tracker) judgeWord(n *Node) {
	v, note := &n.verdict, n.Object.Notes[kube.ConfirmedOff]
	if note != n.word.note {
		n.word = word{note, t.monitor.Now()}
	}
	switch given, valid := power.ParseWord(note); {
	case note == "":
	case valid && n.Attempts().LeaseRead.Asked.Before(n.word.seen):
		v.Unchecked = true
	case !valid || !given.Stands(n.Object, n.Lease):
		v.Notes[kube.ConfirmedOff] = ""
	case v.Missed && !t.monitor.Blind():
		v.Proved, v.ByWord, v.Vetting = true, true, time.Time{}
	}
}
