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

// Renewals is one node's renewals. The zero value has had none.
type Renewals struct {
	renewed reachability.Stamp
	// recent are its latest gaps, the newest first.
	recent [3]time.Duration
	// longest and beforeLongest are kept so that a gap can be taken back if the machine turns out to have rebooted.
	longest, beforeLongest, latestLong gap
}

type gap struct {
	length time.Duration
	ended  time.Time
}

// tally is the gaps of one policy's nodes, by their rounded length.
type tally struct {
	since  time.Time
	counts map[time.Duration]int
}

// Meter holds all tallies.
type Meter struct {
	monitor  *reachability.Monitor
	emit     journal.Stream
	byPolicy map[string]*tally
}

// NewMeter returns a Meter that has measured nothing.
func NewMeter(s *reachability.Monitor, emit journal.Stream) *Meter {
	return &Meter{monitor: s, emit: emit, byPolicy: map[string]*tally{}}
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

// Renewed takes in a renewal. A gap in which the node was paused or fenced is no measure of its kubelet.
func (m *Meter) Renewed(n *Renewals, item *cache.NodeInfo) {
	last, now := n.renewed, m.monitor.Now()
	if n.renewed = m.monitor.Stamp(); last.At.IsZero() || item.Pause != nil || item.Unpaused.After(last.At) || slices.ContainsFunc(item.Object.Taints, taints.IsOutOfService) {
		return
	}
	g, policy := gap{max(m.monitor.Since(last), 0), now}, item.Settings.Policy
	t := m.byPolicy[policy]
	if t == nil {
		t = &tally{since: last.At, counts: map[time.Duration]int{}}
		m.byPolicy[policy] = t
	}
	t.counts[round(g.length)]++
	if g.length > 2*cmp.Or(item.Lease.Interval, m.monitor.Interval()) {
		n.latestLong = g
	}
	if g.length > n.longest.length {
		n.longest, n.beforeLongest = g, n.longest
	}
	if g.length <= records.LongestHiccup {
		n.recent = [...]time.Duration{g.length, n.recent[0], n.recent[1]}
	}
	m.emit(journal.Transition{Kind: journal.Renewed, Since: now.Add(-g.length), Detail: policy})
}

// Rebooted takes back the gap that has just ended, since marking a node that was really down is no false alarm.
func (m *Meter) Rebooted(n *Renewals, item *cache.NodeInfo) {
	g, t := n.latestLong, m.byPolicy[item.Settings.Policy]
	n.latestLong = gap{}
	switch {
	case m.monitor.Since(n.renewed) > 2*m.monitor.Interval():
		// Its status has come before its Lease.
		n.renewed = reachability.Stamp{}
	case t != nil && m.monitor.Now().Sub(g.ended) < bootWithin && t.counts[round(g.length)] > 0:
		if t.counts[round(g.length)]--; n.longest == g {
			n.longest = n.beforeLongest
		}
	}
}

// usual is the median of the latest gaps, which one outage does not move; 0 until there are two.
func (n *Renewals) usual() time.Duration {
	recent := n.recent
	slices.Sort(recent[:])
	return recent[1]
}

// Describe returns the measurements of each policy that some of the nodes follow, and forgets the rest.
func (m *Meter) Describe(nodes iter.Seq2[*Renewals, *cache.NodeInfo]) (all []records.Heartbeats) {
	described := map[string]*records.Heartbeats{}
	for n, item := range nodes {
		policy := item.Settings.Policy
		if described[policy] == nil {
			described[policy] = m.describe(item.Settings)
		}
		d := described[policy]
		d.Nodes++
		d.Worst = keepLongest(d.Worst, records.NodeGap{Node: item.Name, Seconds: round(n.longest.length).Seconds(), At: n.longest.ended})
		d.Slowest = keepLongest(d.Slowest, records.NodeGap{Node: item.Name, Seconds: round(n.usual()).Seconds()})
	}
	maps.DeleteFunc(m.byPolicy, func(policy string, _ *tally) bool { return described[policy] == nil })
	for _, policy := range slices.Sorted(maps.Keys(described)) {
		all = append(all, *described[policy])
	}
	return all
}

func (m *Meter) describe(settings *policy.NodeSettings) *records.Heartbeats {
	t := cmp.Or(m.byPolicy[settings.Policy], &tally{since: m.monitor.Now()})
	d := &records.Heartbeats{
		Policy: settings.Policy, GracePeriod: metav1.Duration{Duration: settings.GracePeriod}, Since: t.since,
		Gaps: []records.GapCount{}, Worst: []records.NodeGap{}, Slowest: []records.NodeGap{},
	}
	for _, length := range slices.Sorted(maps.Keys(t.counts)) {
		if count := t.counts[length]; count > 0 {
			d.Gaps = append(d.Gaps, records.GapCount{Seconds: length.Seconds(), Count: count})
		}
	}
	return d
}

func keepLongest(kept []records.NodeGap, g records.NodeGap) []records.NodeGap {
	if g.Seconds == 0 || len(kept) == mostNamed && longerFirst(kept[mostNamed-1], g) < 0 {
		return kept
	}
	i, _ := slices.BinarySearchFunc(kept, g, longerFirst)
	return slices.Insert(kept, i, g)[:min(len(kept)+1, mostNamed)]
}

func longerFirst(a, b records.NodeGap) int {
	return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Node, b.Node))
}
