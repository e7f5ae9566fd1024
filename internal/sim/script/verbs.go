package script

import (
	"maps"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// span says whether a verb takes "for DURATION", after which it is undone.
type span uint8

const (
	instant span = iota
	// open verbs last to the end of the run unless they have a duration.
	open
	bounded
)

type verb struct {
	// parse reads the arguments. It returns nil if it has changed the script and leaves nothing to do.
	parse     func(*line) act
	span      span
	setupOnly bool
}

var verbs = map[string]verb{
	"set":    {parse: set, setupOnly: true},
	"show":   {parse: show, setupOnly: true},
	"hide":   {parse: hide, setupOnly: true},
	"status": {parse: status},
	"end":    {parse: end},

	"nodes":     {parse: addNodes},
	"kill":      {parse: kill, span: open},
	"revive":    {parse: revive},
	"report":    {parse: report, span: open},
	"starve":    {parse: starve, span: open},
	"delete":    {parse: deleteNodes, span: open},
	"taint":     {parse: taint, span: open},
	"untaint":   {parse: untaint},
	"cordon":    {parse: cordon, span: open},
	"mislabel":  {parse: mislabel},
	"pod":       {parse: addPods},
	"edit":      {parse: editPod},
	"terminate": {parse: terminatePod},
	"replace":   {parse: replacePod},
	"budget":    {parse: budget},
	"service":   {parse: service},
	"churn":     {parse: once((*sim.World).ChurnPods)},

	"pause":  {parse: pause, span: bounded},
	"resume": {parse: resume},

	"policy":        {parse: setPolicy, span: open},
	"deny-policies": {parse: spell((*sim.World).DenyPolicies), span: open},
	"label":         {parse: label, span: open},
	"detect":        {parse: detect, span: open},
	"answer":        {parse: answer, span: open},

	"freeze":  {parse: spell((*sim.World).Freeze), span: bounded},
	"crash":   {parse: replaceLeader((*sim.World).Crash), span: open},
	"stop":    {parse: replaceLeader((*sim.World).Stop), span: open},
	"restart": {parse: restart, span: open},

	"outage":      {parse: spell((*sim.World).Outage), span: open},
	"etcd-full":   {parse: spell((*sim.World).FillStore), span: open},
	"backup":      {parse: backup},
	"restore":     {parse: restore},
	"stall":       {parse: stall, span: open},
	"wedge":       {parse: onWatches((*sim.World).Wedge)},
	"expire":      {parse: onWatches((*sim.World).Expire)},
	"fail":        {parse: fault(sim.Fail), span: open},
	"refuse":      {parse: fault(sim.Refuse), span: open},
	"shed":        {parse: fault(sim.Shed), span: open},
	"hang":        {parse: fault(sim.Hang), span: open},
	"slow":        {parse: fault(sim.Slow), span: open},
	"lose-answer": {parse: fault(sim.LoseAnswer), span: open},
}

func init() { maps.Copy(verbs, fencingVerbs) }

// final makes an act of something that cannot be undone.
func final(do func(*stage)) act {
	return func(st *stage) func() {
		do(st)
		return nil
	}
}

// once and spell make verbs without arguments.
func once(do func(*sim.World)) func(*line) act {
	return func(*line) act { return final(func(st *stage) { do(st.World) }) }
}

func spell(begin func(*sim.World) (end func())) func(*line) act {
	return func(*line) act { return func(st *stage) func() { return begin(st.World) } }
}

func (l *line) topics() (topics []sim.Topic) {
	table := map[string]sim.Topic{}
	for _, topic := range sim.Topics {
		table[string(topic)] = topic
	}
	for len(topics) == 0 || len(l.words) > 0 {
		topics = append(topics, choose(l, "topic", l.next("a topic"), table))
	}
	return topics
}

func show(l *line) act {
	l.script.shown = append(l.script.shown, l.topics()...)
	return nil
}

func hide(l *line) act {
	hidden := l.topics()
	l.script.shown = slices.DeleteFunc(l.script.shown, func(topic sim.Topic) bool { return slices.Contains(hidden, topic) })
	return nil
}

func status(l *line) act {
	var names []string
	if len(l.words) > 0 {
		names = l.nodes(l.next("the nodes"))
	}
	return final(func(st *stage) { st.NoteStatus(names...) })
}

func end(l *line) act {
	for _, step := range l.script.steps {
		if step.at > l.at {
			l.fail("something is still to happen at %v", step.at)
		}
	}
	l.script.end = l.at
	return nil
}

// replaceLeader ends the leader, and starts a new replica once the line's duration has passed.
func replaceLeader(endLeader func(*sim.World) bool) func(*line) act {
	return func(l *line) act {
		return final(func(st *stage) {
			if endLeader(st.World) {
				st.After(max(l.lasts, 0), st.Start)
			}
		})
	}
}

func restart(l *line) act {
	return final(func(st *stage) {
		for range st.CrashAll() {
			st.After(max(l.lasts, 0), st.Start)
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
		if st.backup != nil {
			st.backup.Restore(bumped)
		}
	})
}

func (l *line) resources() []kube.Resource {
	return choose(l, "watch", l.next("a watch"), map[string][]kube.Resource{
		"nodes": {kube.Nodes}, "leases": {kube.Leases}, "pods": {kube.Pods}, "all": {kube.Nodes, kube.Leases, kube.Pods},
	})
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
