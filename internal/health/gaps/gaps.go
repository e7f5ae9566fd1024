// Package gaps measures the time between the Lease renewals of each node, so that a grace
// period can be chosen by what kubelets really do.
package gaps

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

const (
	// mostNamed is how many of a policy's nodes are named as the worst and as the slowest.
	mostNamed = 5
	// bootWithin is how soon after its first renewal a kubelet tells of a reboot.
	bootWithin = 3 * time.Minute
)

// Renewals is what we keep of one node's Lease renewals. The zero value has had none.
type Renewals struct {
	renewed reachability.Stamp
	// recent has the latest gaps, the newest first.
	recent [3]time.Duration
	// longest is the longest gap so far.
	longest gap
	// latestLong and beforeLongest let a gap be taken back if the machine turns out to have rebooted.
	latestLong, beforeLongest gap
}

type gap struct {
	length time.Duration
	ended  time.Time
}

// tally counts the gaps of one policy's nodes, by their rounded length.
type tally struct {
	since  time.Time
	counts map[time.Duration]int
}

// Meter measures the gaps of all nodes, and keeps a tally for each policy.
type Meter struct {
	monitor  *reachability.Monitor
	emit     journal.Stream
	byPolicy map[string]*tally
}

// NewMeter returns a Meter that has measured nothing.
func NewMeter(monitor *reachability.Monitor, emit journal.Stream) *Meter {
	return &Meter{monitor: monitor, emit: emit, byPolicy: map[string]*tally{}}
}

// round keeps a tally small, and never makes a gap look shorter than it was.
func round(length time.Duration) time.Duration {
	step := 100 * time.Millisecond
	switch {
	case length > 2*time.Hour:
		step = time.Hour
	case length > 10*time.Minute:
		step = time.Minute
	case length > 20*time.Second:
		step = time.Second
	}
	return (length + step - 1).Truncate(step)
}

// Renewed takes in a renewal of a node's Lease.
func (m *Meter) Renewed(renewals *Renewals, node *cache.NodeInfo) {
	previous := renewals.renewed
	renewals.renewed = m.monitor.Stamp()
	if previous.At.IsZero() || wasExpectedDown(node, previous.At) {
		return
	}
	latest := gap{length: max(m.monitor.Since(previous), 0), ended: m.monitor.Now()}
	renewals.add(latest, cmp.Or(node.Lease.Interval, m.monitor.Interval()))

	name := node.Settings.Policy
	if m.byPolicy[name] == nil {
		m.byPolicy[name] = &tally{since: previous.At, counts: map[time.Duration]int{}}
	}
	m.byPolicy[name].counts[round(latest.length)]++
	m.emit(journal.Transition{Kind: journal.Renewed, Since: latest.ended.Add(-latest.length), Detail: name})
}

// wasExpectedDown reports whether a node is fenced, or has been paused since a time. Its gap is then no measure of
// its kubelet.
func wasExpectedDown(node *cache.NodeInfo, since time.Time) bool {
	paused := node.Pause != nil || node.Unpaused.After(since)
	return paused || slices.ContainsFunc(node.Object.Taints, taints.IsOutOfService)
}

func (r *Renewals) add(latest gap, interval time.Duration) {
	if latest.length > 2*interval {
		r.latestLong = latest
	}
	if latest.length > r.longest.length {
		r.beforeLongest = r.longest
		r.longest = latest
	}
	if latest.length <= records.LongestHiccup {
		r.recent = [...]time.Duration{latest.length, r.recent[0], r.recent[1]}
	}
}

// Rebooted takes back the gap that has just ended, since marking a node that was really down is no false alarm.
func (m *Meter) Rebooted(renewals *Renewals, node *cache.NodeInfo) {
	outage := renewals.latestLong
	renewals.latestLong = gap{}
	if m.monitor.Since(renewals.renewed) > 2*m.monitor.Interval() {
		// The node's status has come before its Lease, so the gap is yet to end. It will not be counted.
		renewals.renewed = reachability.Stamp{}
		return
	}

	counted := m.byPolicy[node.Settings.Policy]
	endedLately := m.monitor.Now().Sub(outage.ended) < bootWithin
	if counted == nil || !endedLately || counted.counts[round(outage.length)] == 0 {
		return
	}
	counted.counts[round(outage.length)]--
	if renewals.longest == outage {
		renewals.longest = renewals.beforeLongest
	}
}

// usual returns the median of the latest gaps, which one outage does not move. It is 0 until there are two.
func (r *Renewals) usual() time.Duration {
	recent := r.recent
	slices.Sort(recent[:])
	return recent[1]
}

// Describe returns the measurements of each policy that some of the nodes follow, and forgets the rest.
func (m *Meter) Describe(nodes iter.Seq2[*Renewals, *cache.NodeInfo]) []records.Heartbeats {
	described := map[string]*records.Heartbeats{}
	for renewals, node := range nodes {
		name := node.Settings.Policy
		if described[name] == nil {
			described[name] = m.describePolicy(node.Settings)
		}
		addNode(described[name], node.Name, renewals)
	}
	maps.DeleteFunc(m.byPolicy, func(name string, _ *tally) bool { return described[name] == nil })

	var all []records.Heartbeats
	for _, name := range slices.Sorted(maps.Keys(described)) {
		all = append(all, *described[name])
	}
	return all
}

// describePolicy returns a policy's tally, with no node added yet.
func (m *Meter) describePolicy(settings *policy.NodeSettings) *records.Heartbeats {
	counted := cmp.Or(m.byPolicy[settings.Policy], &tally{since: m.monitor.Now()})
	heartbeats := &records.Heartbeats{
		Policy:      settings.Policy,
		GracePeriod: metav1.Duration{Duration: settings.GracePeriod},
		Since:       counted.since,
		Gaps:        []records.GapCount{},
		Worst:       []records.NodeGap{},
		Slowest:     []records.NodeGap{},
	}
	for _, length := range slices.Sorted(maps.Keys(counted.counts)) {
		if count := counted.counts[length]; count > 0 {
			heartbeats.Gaps = append(heartbeats.Gaps, records.GapCount{Seconds: length.Seconds(), Count: count})
		}
	}
	return heartbeats
}

func addNode(heartbeats *records.Heartbeats, name string, renewals *Renewals) {
	longest := records.NodeGap{
		Node:    name,
		Seconds: round(renewals.longest.length).Seconds(),
		At:      renewals.longest.ended,
	}
	usual := records.NodeGap{Node: name, Seconds: round(renewals.usual()).Seconds()}
	heartbeats.Nodes++
	heartbeats.Worst = keepLongest(heartbeats.Worst, longest)
	heartbeats.Slowest = keepLongest(heartbeats.Slowest, usual)
}

// keepLongest adds a gap to a sorted list, if it is among the mostNamed longest.
func keepLongest(kept []records.NodeGap, candidate records.NodeGap) []records.NodeGap {
	if candidate.Seconds == 0 {
		return kept
	}
	rank, _ := slices.BinarySearchFunc(kept, candidate, longerFirst)
	if rank >= mostNamed {
		return kept
	}
	kept = slices.Insert(kept, rank, candidate)
	return kept[:min(len(kept), mostNamed)]
}

func longerFirst(a, b records.NodeGap) int {
	return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Node, b.Node))
}
