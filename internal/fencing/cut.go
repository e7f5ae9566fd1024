package fencing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	// intentLifetime is how long a power-off may go without proof.
	intentLifetime = 2 * time.Minute
	// Rest is the least time between two power-offs of one node.
	Rest = time.Hour
)

// cut is what this process knows of a power-off, beyond the note.
type cut struct {
	// noted is its start by the note, and began the same on our clock.
	noted, began time.Time
	// own says that this process wrote the intent, and so knows of every request.
	own bool
	// sent is the first request, and switched says that one worked or the machine went off.
	sent     time.Time
	switched bool
	// poweredOn is when a request to switch on last ended.
	poweredOn time.Time
}

func (c *cut) unsent() bool { return c.own && c.sent.IsZero() }

// Sent notes a request about a node's power, or the write of an intent.
func (t *Tracker) Sent(item *liveness.TrackedNode, request *action.Request) {
	n := t.nodes[item]
	switch {
	case n == nil:
	case request.Kind == action.PowerOff:
		n.cut.sent = cmp.Or(n.cut.sent, request.At)
	case request.Kind == action.PowerOn:
		n.forgetOff()
	case request.Kind == action.UpdateNode && power.ParseCut(request.Node.Notes[kube.PowerOff]).Stage != power.Intended:
		if intent := power.ParseCut(request.Notes[kube.PowerOff]); intent.Stage == power.Intended {
			n.cut = cut{noted: intent.Began, began: request.At, own: true}
		}
	}
}

// Switched takes in the result of a request to switch.
func (t *Tracker) Switched(item *liveness.TrackedNode, result action.Result) {
	switch n := t.nodes[item]; {
	case n == nil:
	case result.Kind == action.PowerOff:
		n.cut.switched = n.cut.switched || result.Outcome == action.OK
	default:
		n.cut.poweredOn = t.monitor.Now()
		n.forgetOff()
	}
}

func (n *Node) forgetOff() {
	n.proof = proof{}
	for _, d := range n.devices {
		d.asked, d.off, d.latest.State = time.Time{}, time.Time{}, power.Unknown
	}
}

// judgeCut moves a power-off on to its next stage. Only its beginning is left to the rules.
func (t *Tracker) judgeCut(n *Node, byRule bool) {
	v, now := &n.verdict, t.monitor.Now()
	v.Cut = power.ParseCut(n.Object.Notes[kube.PowerOff])
	if v.Cut.Stage == "" {
		return
	}
	// An older note stays on the Node until our intent has landed.
	if !v.Cut.Began.Equal(n.cut.noted) && (!n.cut.own || v.Cut.Began.After(n.cut.noted) || v.Cut.Stage != power.Over) {
		n.cut = cut{noted: v.Cut.Began, began: kube.NotBefore(v.Cut.Began, now)}
	}
	began := n.cut.began
	if !v.Cut.Began.Equal(n.cut.noted) {
		began = kube.NotBefore(v.Cut.Began, now)
	}
	n.cut.switched = n.cut.switched || v.Power == power.Off
	if v.Cut.Underway() && v.Proved {
		t.vet(n)
	}
	heard := !n.Beat().IsZero() && !v.Missed
	stillOn := n.all(func(d *device) bool { return d.latest.State == power.On && d.latest.At.After(n.cut.began) })
	switch stage, ends := &v.Cut.Stage, n.cut.began.Add(intentLifetime); {
	case v.Cut.Underway() && v.Proved && v.Vetting.IsZero():
		// What somebody else has switched off, or may have, we must not switch on.
		if *stage = power.Proved; n.cut.unsent() {
			*stage = ""
		} else if n.proof.found.After(ends) {
			*stage = power.Over
		}
	case *stage == power.Intended && now.Before(ends) && (byRule || !heard):
		v.RequeueAt.Set(now, ends)
	case *stage == power.Intended && n.cut.unsent():
		*stage = ""
	case *stage == power.Intended:
		*stage = power.Unproved
	case *stage == power.Proved && (v.Power == power.On || heard):
		*stage = power.Restarted
	case *stage == power.Unproved && (stillOn && !n.Attempts().Switch.Busy && !now.Before(ends) || !now.Before(n.cut.began.Add(Rest))),
		*stage == power.Restarted && heard && n.Object.Ready == v1.ConditionTrue:
		*stage = power.Over
	case *stage == power.Unproved:
		v.RequeueAt.Set(now, ends)
		v.RequeueAt.Set(now, n.cut.began.Add(Rest))
	}
	v.Switched, v.Notes[kube.PowerOff] = n.cut.switched, v.Cut.String()
	v.Cut.Began = began
	v.Watchful = v.Watchful || v.Cut.Underway()
}

// vet looks for a machine that we switched off in this one's place. Two swapped plugs
// both say On, and afterwards the only sign is that another node has fallen silent.
func (t *Tracker) vet(n *Node) {
	v, now := &n.verdict, t.monitor.Now()
	if n.proof.vetted || n.cut.unsent() || n.all(func(d *device) bool { return d.vouched }) {
		return
	}
	wait := max(n.MissedAfter(), liveness.Missed(t.monitor.Interval()))
	ends := kube.Later(n.proof.found, t.monitor.Regained()).Add(wait + reachability.Tick)
	if t.monitor.Stale(kube.Leases) {
		ends = kube.Later(ends, now.Add(reachability.Tick))
	}
	if now.Before(ends) {
		v.Vetting = ends
		v.RequeueAt.Set(now, ends)
		return
	}
	n.proof.vetted = true
	// Another leader's request may have followed its note at once.
	others := t.fellSilent(n, cmp.Or(n.cut.sentByUs(), n.cut.noted))
	if len(others) == 0 {
		return
	}
	t.miswireUnvouched(n, "was switched off, and node "+others[0].Name+" fell silent")
	t.judgeDevices(n)
	n.proof, v.Proved, v.WasOff = proof{}, false, false
	// Their own devices go on saying On, and switching those would hit the next machine in the row.
	for _, other := range others {
		if victim := t.nodes[other]; victim != nil {
			t.miswireUnvouched(victim, "may be another machine's: its node fell silent when "+n.Name+" was switched off")
			victim.reminder = now
		}
	}
}

func (t *Tracker) miswireUnvouched(n *Node, why string) {
	for _, d := range n.devices {
		if !d.vouched {
			t.miswire(n, d, why)
		}
	}
}

func (c *cut) sentByUs() (at time.Time) {
	if c.own {
		at = c.sent
	}
	return at
}

// fellSilent returns the nodes that lived when n's power was cut, and are silent now.
func (t *Tracker) fellSilent(n *Node, cutAt time.Time) (silent []*liveness.TrackedNode) {
	for other := range t.liveness.Doubtful(t.monitor.Now().Add(-t.monitor.Interval())) {
		heard, _ := other.Heard()
		switch {
		case other == n.TrackedNode || t.VerdictOn(other).Cut.KeepsNodeOut() || t.liveness.Silence(other) < other.MissedAfter():
		case heard.Before(cutAt.Add(-other.MissedAfter())) || heard.After(n.proof.found.Add(reachability.Tick)):
		case other.FoundUnknown() && other.Object.ReadySince.Before(cutAt):
		default:
			silent = append(silent, other)
		}
	}
	slices.SortFunc(silent, func(a, b *liveness.TrackedNode) int { return strings.Compare(a.Name, b.Name) })
	return silent
}

// Queue puts a node into the line for a power-off or takes it out, and reports whether that changed the line.
func (t *Tracker) Queue(item *liveness.TrackedNode, waiting bool) bool {
	n := t.nodes[item]
	i := slices.Index(t.switching, n)
	switch {
	case n == nil || waiting == (i >= 0):
		return false
	case waiting:
		t.switching = append(t.switching, n)
	default:
		t.switching = slices.Delete(t.switching, i, i+1)
	}
	return true
}

// HasTurn reports whether a node is among the first maxAtOnce of its policy in that line, or would be.
// Those with an intent go first.
func (t *Tracker) HasTurn(item *liveness.TrackedNode) bool {
	n := t.nodes[item]
	if n == nil || n.Settings.Fencing == nil {
		return false
	}
	place := slices.Index(t.switching, n)
	if place < 0 {
		place = len(t.switching)
	}
	ahead, intended := 0, n.verdict.Cut.Stage == power.Intended
	for i, other := range t.switching {
		if theirs := other.verdict.Cut.Stage == power.Intended; other.Settings.Policy == n.Settings.Policy && (theirs && !intended || theirs == intended && i < place) {
			ahead++
		}
	}
	return ahead < n.Settings.Fencing.MaxAtOnce
}
