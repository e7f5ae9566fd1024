package script

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// onMachines makes an act of what to do, and perhaps undo, on each of some machines.
func onMachines(names []string, do, undo func(*sim.Machine)) act {
	return func(st *stage) func() {
		each := func(do func(*sim.Machine)) {
			for _, name := range names {
				// A machine is missing if the line that adds it comes later in time.
				if m := st.Machine(name); m != nil {
					do(m)
				}
			}
		}
		each(do)
		return func() { each(undo) }
	}
}

func (l *line) nextNodes() []string { return l.nodes(l.next("a list of nodes")) }

func addNodes(l *line) act {
	zones, count := l.next("a list of zones"), l.count(l.next("the number of nodes"))
	excluded, mute := l.flag("excluded"), l.flag("mute")
	var specs []sim.Spec
	for zone := range strings.SplitSeq(zones, ",") {
		if zone == "" || zone == "all" || strings.Contains(zone, "-") {
			l.fail("%q cannot name a zone", zone)
		}
		had := 0
		for _, m := range l.script.machines {
			if m.Zone == zone {
				had++
			}
		}
		for i := range count {
			spec := sim.Spec{Name: fmt.Sprintf("%s-%d", zone, had+i+1), Zone: zone, Excluded: excluded, Mute: mute}
			specs, l.script.machines = append(specs, spec), append(l.script.machines, spec)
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

func (l *line) revival() func(*sim.Machine) {
	delay := l.duration(l.option("status-after", "0s"))
	return func(m *sim.Machine) { m.Revive(delay) }
}

func kill(l *line) act { return onMachines(l.nextNodes(), (*sim.Machine).Kill, l.revival()) }

func revive(l *line) act { return onMachines(l.nextNodes(), l.revival(), nil) }

func deleteNodes(l *line) act {
	return onMachines(l.nextNodes(), (*sim.Machine).Delete, (*sim.Machine).Register)
}

func report(l *line) act {
	names := l.nextNodes()
	set := choose(l, "trouble", l.next("the trouble"), map[string]func(*sim.Health, bool){
		"not-ready":           func(h *sim.Health, is bool) { h.Ready = !is },
		"shutting-down":       func(h *sim.Health, is bool) { h.Ready, h.ShuttingDown = !is, is },
		"memory-pressure":     func(h *sim.Health, is bool) { h.MemoryPressure = is },
		"disk-pressure":       func(h *sim.Health, is bool) { h.DiskPressure = is },
		"pid-pressure":        func(h *sim.Health, is bool) { h.PIDPressure = is },
		"network-unavailable": func(h *sim.Health, is bool) { h.NetworkUnavailable = is },
	})
	reporting := func(is bool) func(*sim.Machine) {
		return func(m *sim.Machine) { m.Report(func(h *sim.Health) { set(h, is) }) }
	}
	return onMachines(names, reporting(true), reporting(false))
}

func starve(l *line) act {
	names, every := l.nextNodes(), l.duration(l.next("the time between renewals"))
	return onMachines(names, func(m *sim.Machine) { m.Starve(every) }, func(m *sim.Machine) { m.Starve(0) })
}

func cordon(l *line) act {
	setting := func(is bool) func(*sim.Machine) {
		return func(m *sim.Machine) { m.Edit(func(n *kube.Node) { n.Unschedulable = is }) }
	}
	return onMachines(l.nextNodes(), setting(true), setting(false))
}

func mislabel(l *line) act {
	return onMachines(l.nextNodes(), func(m *sim.Machine) {
		m.Edit(func(n *kube.Node) { n.LabelFixes = map[string]string{"beta.kubernetes.io/os": "linux"} })
	}, nil)
}

// taintKey gives the well-known keys their prefixes.
func taintKey(short string) string {
	switch short {
	case "not-ready", "unreachable", "unschedulable", "out-of-service", "memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable":
		return "node.kubernetes.io/" + short
	case "degraded":
		return taints.DegradedKey
	case "unhealthy":
		return taints.UnhealthyKey
	}
	return short
}

func (l *line) nextTaint() v1.Taint {
	pair, effect, _ := strings.Cut(l.next("KEY:EFFECT"), ":")
	key, value, _ := strings.Cut(pair, "=")
	return v1.Taint{Key: taintKey(key), Value: value, Effect: choose(l, "effect", effect, map[string]v1.TaintEffect{
		"NoSchedule": v1.TaintEffectNoSchedule, "NoExecute": v1.TaintEffectNoExecute,
	})}
}

func taint(l *line) act {
	names, t := l.nextNodes(), l.nextTaint()
	return onMachines(names, func(m *sim.Machine) { m.Taint(t) }, func(m *sim.Machine) { m.Untaint(t) })
}

func untaint(l *line) act {
	names, t := l.nextNodes(), l.nextTaint()
	return onMachines(names, func(m *sim.Machine) { m.Untaint(t) }, nil)
}
