package script

import (
	"path"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// onMachines makes an act of what to do, and perhaps undo, on each of some machines.
func onMachines(names []string, do, undo func(*sim.Machine)) act {
	return func(st *stage) func() {
		st.forMachines(names, do)
		return func() { st.forMachines(names, undo) }
	}
}

func (st *stage) forMachines(names []string, do func(*sim.Machine)) {
	for _, name := range names {
		// A machine is missing if the line that adds it comes later in time.
		if m := st.Machine(name); m != nil {
			do(m)
		}
	}
}

// addNodes names each node ZONE-NUMBER, and counts on from the nodes that the zone has.
func addNodes(l *line) act {
	zones := l.next("a list of zones")
	count := l.count(l.next("the number of nodes"))
	excluded := l.flag("excluded")
	mute := l.flag("mute")
	var specs []sim.Spec
	for zone := range strings.SplitSeq(zones, ",") {
		if zone == "" || zone == "all" || strings.Contains(zone, "-") {
			l.fail("%q cannot name a zone", zone)
		}
		declared := len(l.script.machinesCalled(zone))
		for i := range count {
			spec := sim.Spec{Name: nodeName(zone, declared+i+1), Zone: zone, Excluded: excluded, Mute: mute}
			specs = append(specs, spec)
			l.script.machines = append(l.script.machines, spec)
		}
	}
	return final(func(st *stage) {
		for _, spec := range specs {
			if st.Machine(spec.Name) == nil {
				st.AddMachine(spec)
			}
		}
	})
}

// revival takes the option status-after, and returns what starts a kubelet again.
func (l *line) revival() func(*sim.Machine) {
	delay := l.duration(l.option("status-after", "0s"))
	return func(m *sim.Machine) { m.Revive(delay) }
}

func kill(l *line) act {
	names := l.nextNodes()
	return onMachines(names, (*sim.Machine).Kill, l.revival())
}

func revive(l *line) act {
	names := l.nextNodes()
	return onMachines(names, l.revival(), nil)
}

func deleteNodes(l *line) act {
	return onMachines(l.nextNodes(), (*sim.Machine).Delete, (*sim.Machine).Register)
}

// kubeletTroubles has what sets and clears each trouble that a kubelet can report.
var kubeletTroubles = map[string]func(h *sim.Health, has bool){
	"not-ready":           func(h *sim.Health, has bool) { h.Ready = !has },
	"memory-pressure":     func(h *sim.Health, has bool) { h.MemoryPressure = has },
	"disk-pressure":       func(h *sim.Health, has bool) { h.DiskPressure = has },
	"pid-pressure":        func(h *sim.Health, has bool) { h.PIDPressure = has },
	"network-unavailable": func(h *sim.Health, has bool) { h.NetworkUnavailable = has },
	"shutting-down": func(h *sim.Health, has bool) {
		h.Ready = !has
		h.ShuttingDown = has
	},
}

func report(l *line) act {
	names := l.nextNodes()
	setTrouble := choose(l, "trouble", l.next("the trouble"), kubeletTroubles)
	begin := func(m *sim.Machine) { m.Report(func(h *sim.Health) { setTrouble(h, true) }) }
	end := func(m *sim.Machine) { m.Report(func(h *sim.Health) { setTrouble(h, false) }) }
	return onMachines(names, begin, end)
}

func starve(l *line) act {
	names := l.nextNodes()
	every := l.duration(l.next("the time between renewals"))
	begin := func(m *sim.Machine) { m.Starve(every) }
	end := func(m *sim.Machine) { m.Starve(0) }
	return onMachines(names, begin, end)
}

// editNode returns what makes a change to a machine's Node.
func editNode(change func(*kube.Node)) func(*sim.Machine) {
	return func(m *sim.Machine) { m.Edit(change) }
}

func cordon(l *line) act {
	begin := editNode(func(n *kube.Node) { n.Unschedulable = true })
	end := editNode(func(n *kube.Node) { n.Unschedulable = false })
	return onMachines(l.nextNodes(), begin, end)
}

func outdate(l *line) act {
	return onMachines(l.nextNodes(), editNode(func(n *kube.Node) { n.KeepsLeaseDuration = true }), nil)
}

func mislabel(l *line) act {
	edit := editNode(func(n *kube.Node) { n.LabelFixes = map[string]string{"beta.kubernetes.io/os": "linux"} })
	return onMachines(l.nextNodes(), edit, nil)
}

// wellKnownTaints are the keys that a script writes without their prefixes.
var wellKnownTaints = []string{
	v1.TaintNodeNotReady,
	v1.TaintNodeUnreachable,
	v1.TaintNodeUnschedulable,
	v1.TaintNodeOutOfService,
	v1.TaintNodeMemoryPressure,
	v1.TaintNodeDiskPressure,
	v1.TaintNodePIDPressure,
	v1.TaintNodeNetworkUnavailable,
	taints.DegradedKey,
	taints.UnhealthyKey,
}

// taintKey gives a well-known key its prefix.
func taintKey(short string) string {
	for _, key := range wellKnownTaints {
		if path.Base(key) == short {
			return key
		}
	}
	return short
}

var taintEffects = map[string]v1.TaintEffect{
	"NoSchedule": v1.TaintEffectNoSchedule,
	"NoExecute":  v1.TaintEffectNoExecute,
}

// nextTaint takes KEY:EFFECT or KEY=VALUE:EFFECT.
func (l *line) nextTaint() v1.Taint {
	pair, effect, _ := strings.Cut(l.next("KEY:EFFECT"), ":")
	key, value, _ := strings.Cut(pair, "=")
	return v1.Taint{Key: taintKey(key), Value: value, Effect: choose(l, "effect", effect, taintEffects)}
}

func taint(l *line) act {
	names := l.nextNodes()
	t := l.nextTaint()
	add := func(m *sim.Machine) { m.Taint(t) }
	remove := func(m *sim.Machine) { m.Untaint(t) }
	return onMachines(names, add, remove)
}

func untaint(l *line) act {
	names := l.nextNodes()
	t := l.nextTaint()
	return onMachines(names, func(m *sim.Machine) { m.Untaint(t) }, nil)
}
