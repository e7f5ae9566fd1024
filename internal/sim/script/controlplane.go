package script

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file has the verbs that trouble the manager's replicas, etcd and the watches.

// replaceLeader ends the leader, and starts a new replica once the line's duration has passed.
func replaceLeader(endLeader func(*sim.World) bool) func(*line) act {
	return func(l *line) act {
		downtime := max(l.lasts, 0)
		return final(func(st *stage) {
			ended := endLeader(st.World)
			if ended {
				st.After(downtime, st.Start)
			}
		})
	}
}

func restart(l *line) act {
	downtime := max(l.lasts, 0)
	return final(func(st *stage) {
		killed := st.CrashAll()
		for range killed {
			st.After(downtime, st.Start)
		}
	})
}

func backup(l *line) act {
	l.script.backedUp = true
	return final(func(st *stage) { st.backup = st.Backup() })
}

func restore(l *line) act {
	if !l.script.backedUp {
		l.fail("there is no backup to restore")
	}
	bumped := l.flag("bumped")
	return final(func(st *stage) {
		// The backup is missing if its line comes later in time.
		if st.backup != nil {
			st.backup.Restore(bumped)
		}
	})
}

var watchNames = map[string][]kube.Resource{
	"nodes":  {kube.Nodes},
	"leases": {kube.Leases},
	"pods":   {kube.Pods},
	"all":    {kube.Nodes, kube.Leases, kube.Pods},
}

func (l *line) resources() []kube.Resource {
	return choose(l, "watch", l.next("a watch"), watchNames)
}

func stall(l *line) act {
	resources := l.resources()
	return func(st *stage) func() {
		var ends []func()
		for _, resource := range resources {
			ends = append(ends, st.Stall(resource))
		}
		return func() {
			for _, end := range ends {
				end()
			}
		}
	}
}

// onWatches makes a verb that does something to the watches that its argument names.
func onWatches(do func(*sim.World, kube.Resource)) func(*line) act {
	return func(l *line) act {
		resources := l.resources()
		return final(func(st *stage) {
			for _, resource := range resources {
				do(st.World, resource)
			}
		})
	}
}
