package fencing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// inTransit is how long a heartbeat from before a power cut may take to reach us.
	inTransit = time.Second
	// A device that has said Off on both sides of a heartbeat proves nothing. A machine that lost
	// its power twice looks the same, so it takes a second such heartbeat to call the device miswired.
	contradictionsForMiswired = 2
)

// device is one entry of the file, with what it has said.
type device struct {
	power.Device
	latest power.Answer
	// asked is when the request behind its latest Off was sent, and off when that came. Any other state resets both.
	asked, off time.Time
	// on is the start of its present run of Ons.
	on             time.Time
	contradictions int
	// unchecked says that it went Off for a silent node whose Lease has not been read since, so a heartbeat from before may still come.
	unchecked bool
	// trusted and miswired are our own findings, until the Node's notes have them.
	trusted, miswired bool
	// vouched and foreign say that its UUID is the node's, or is another's.
	vouched, foreign bool
}

// Answered takes in what a node's devices said when they were asked at a time.
func (t *Tracker) Answered(item *liveness.TrackedNode, asked time.Time, answers []power.Answer) {
	n := t.nodes[item]
	if n == nil || asked.Before(n.cut.poweredOn) {
		return
	}
	for _, answer := range answers {
		i := slices.IndexFunc(n.devices, func(d *device) bool { return d.ID == answer.Device.ID })
		if i < 0 {
			continue
		}
		d := n.devices[i]
		if answer.Err != nil && d.latest.Err == nil {
			t.emit(journal.Transition{Kind: journal.DeviceUnreachable, Node: n.Object, Detail: d.Name + ": " + answer.Err.Error()})
		}
		t.take(n, d, asked, answer)
	}
}

func (t *Tracker) take(n *Node, d *device, asked time.Time, answer power.Answer) {
	d.latest = answer
	if vouches, contradicts := power.Identifies(answer.UUID, n.Object.SystemUUID); vouches || contradicts {
		if contradicts && !d.foreign {
			t.emit(journal.Transition{Kind: journal.DeviceMiswired, Node: n.Object, Detail: d.Name + " " + foreignUUID})
		}
		d.vouched, d.foreign = vouches, contradicts
	}
	switch answer.State {
	case power.Unknown:
	case power.Off:
		switch {
		case d.off.IsZero():
			d.unchecked = n.verdict.Missed
		case !n.Beat().After(d.off.Add(min(inTransit, n.MissedAfter()/4))):
		case d.unchecked:
			d.unchecked = false
		default:
			if d.contradictions++; d.contradictions >= contradictionsForMiswired {
				t.miswire(n, d, "says Off while its node is heard")
			}
		}
		d.asked, d.off, d.on = asked, answer.At, time.Time{}
	case power.On:
		d.on, d.contradictions = cmp.Or(d.on, answer.At), 0
		fallthrough
	default:
		d.asked, d.off, n.proof = time.Time{}, time.Time{}, proof{}
	}
}

const foreignUUID = "belongs to a system with another UUID"

func (t *Tracker) miswire(n *Node, d *device, why string) {
	if !d.miswired && !power.Lists(n.Object.Notes[kube.Miswired], d.Device) {
		d.miswired = true
		t.emit(journal.Transition{Kind: journal.DeviceMiswired, Node: n.Object, Detail: d.Name + " " + why})
	}
}

// rewire gives a node the devices of the file. One whose entry has changed starts from nothing.
func (t *Tracker) rewire(n *Node) {
	if n.Settings.Fencing != nil {
		n.verdict.Devices = t.wiring.ByNode[n.Name]
	}
	if slices.EqualFunc(n.devices, n.verdict.Devices, func(d *device, wired power.Device) bool { return d.Device == wired }) {
		return
	}
	before := n.devices
	n.devices, n.proof = nil, proof{}
	for _, wired := range n.verdict.Devices {
		d := &device{Device: wired}
		if i := slices.IndexFunc(before, func(d *device) bool { return d.Device == wired }); i >= 0 {
			d = before[i]
		}
		n.devices = append(n.devices, d)
	}
}

// judgeDevices sums up what a node's devices say, and how far to believe them.
func (t *Tracker) judgeDevices(n *Node) {
	v := &n.verdict
	if t.rewire(n); len(n.devices) == 0 {
		if v.Power = power.Unknown; n.Settings.Fencing != nil {
			v.Flaw, v.Detail = records.NoDevice, "the device file has no entry for it"
		}
		return
	}
	var trusted, miswired []string
	v.Answered = true
	for _, d := range n.devices {
		flaw, detail := t.judgeDevice(n, d)
		if slices.Index(records.Flaws, flaw) > slices.Index(records.Flaws, v.Flaw) {
			v.Flaw, v.Detail = flaw, d.Name+" "+detail
		}
		switch {
		case d.miswired || power.Lists(v.Notes[kube.Miswired], d.Device):
			miswired = append(miswired, d.ID)
		case !d.foreign && (d.trusted || power.Lists(v.Notes[kube.Trusted], d.Device)):
			trusted = append(trusted, d.ID)
		}
		v.Answered = v.Answered && (d.latest.State == power.On || d.latest.State == power.Off)
		v.Watchful = v.Watchful || !d.off.IsZero() || flaw.Disqualifies()
	}
	v.Notes[kube.Trusted], v.Notes[kube.Miswired] = strings.Join(trusted, ","), strings.Join(miswired, ",")
	switch {
	case n.any(says(power.On)):
		v.Power = power.On
	case n.all(says(power.Off)):
		v.Power = power.Off
	case n.any(says(power.Changing)):
		v.Power = power.Changing
	default:
		v.Power = power.Unknown
	}
}

func (t *Tracker) judgeDevice(n *Node, d *device) (flaw records.Flaw, detail string) {
	trusted, miswired := power.Lists(n.Object.Notes[kube.Trusted], d.Device), power.Lists(n.Object.Notes[kube.Miswired], d.Device)
	// Once a note has a finding, the note rules, so that an operator can take it off.
	d.trusted, d.miswired = d.trusted && !trusted, d.miswired && !miswired
	switch {
	case miswired || d.miswired:
		d.trusted, d.on = false, time.Time{}
		return records.Miswired, "is miswired; once that is mended, remove the annotation " + kube.Miswired.Annotation()
	case d.foreign:
		d.trusted, d.on = false, time.Time{}
		return records.Miswired, foreignUUID
	case d.contradictions > 0:
		return records.Miswired, "says Off although its node was heard"
	case !trusted && !d.trusted && !d.on.IsZero() && n.Beat().After(d.on):
		d.trusted = true
		t.emit(journal.Transition{Kind: journal.DeviceTrusted, Node: n.Object, Detail: d.Name})
	}
	switch {
	case !trusted && !d.trusted && d.latest.Err != nil:
		return records.Untrusted, "is not trusted, and fails: " + d.latest.Err.Error()
	case !trusted && !d.trusted:
		return records.Untrusted, "is not trusted until it says On and its node is then heard"
	case d.latest.Err != nil:
		return records.Unreachable, "fails: " + d.latest.Err.Error()
	}
	return "", ""
}

func says(state power.State) func(*device) bool {
	return func(d *device) bool { return d.latest.State == state }
}

func (n *Node) any(is func(*device) bool) bool { return slices.ContainsFunc(n.devices, is) }

func (n *Node) all(is func(*device) bool) bool {
	return len(n.devices) > 0 && !n.any(func(d *device) bool { return !is(d) })
}
