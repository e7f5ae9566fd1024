package script

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// setPolicy reads the rest of the line as the fields of a spec, in YAML. Without a selector, it selects pool=NAME.
func setPolicy(l *line) act {
	name := l.next("the policy's name")
	fields := strings.Join(l.words, " ")
	l.words = nil
	var spec api.Spec
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		l.fail("%v", err)
	}
	if spec.Repair != nil {
		// That has the fencing controller run.
		l.script.Config.Settings.HasDevices = true
	}
	if spec.NodeSelector == nil && !spec.AllNodes {
		spec.NodeSelector = api.SelectLabel("pool", name)
	}
	return func(st *stage) func() {
		st.SetPolicy(name, spec)
		return func() { st.DeletePolicy(name) }
	}
}

// pair reads a word of the form KEY=VALUE.
func (l *line) pair(what string) (key, value string) {
	key, value, ok := strings.Cut(l.next(what), "=")
	if !ok {
		l.fail("want %s", what)
	}
	return key, value
}

func label(l *line) act {
	names := l.nextNodes()
	key, value := l.pair("KEY=VALUE")
	set := func(m *sim.Machine) { m.Label(key, value) }
	remove := func(m *sim.Machine) { m.Label(key, "") }
	return onMachines(names, set, remove)
}

// detect reads CONDITION or CONDITION=STATUS. The status is True unless given, "removed" removes the condition,
// and undoing sets it to False.
func detect(l *line) act {
	names := l.nextNodes()
	name, status, hasStatus := strings.Cut(l.next("a condition"), "=")
	conditionType := v1.NodeConditionType(name)
	post := func(status v1.ConditionStatus) func(*sim.Machine) {
		return func(m *sim.Machine) { m.SetCondition(kube.Condition{Type: conditionType, Status: status}) }
	}
	undo := post(v1.ConditionFalse)
	if !hasStatus {
		return onMachines(names, post(v1.ConditionTrue), undo)
	}
	if status == "removed" {
		return onMachines(names, func(m *sim.Machine) { m.RemoveCondition(conditionType) }, undo)
	}
	if !slices.Contains([]string{"True", "False", "Unknown"}, status) {
		l.fail("want the status True, False, Unknown or removed")
	}
	return onMachines(names, post(v1.ConditionStatus(status)), undo)
}

func answer(l *line) act {
	start := func(m *sim.Machine) { m.Isolate(true) }
	stop := func(m *sim.Machine) { m.Isolate(false) }
	return onMachines(l.nextNodes(), start, stop)
}

// scopes reads a selector or a list of nodes. It returns none for the whole cluster.
func (l *line) scopes() []records.ScopedPause {
	if len(l.words) == 0 {
		return nil
	}
	if strings.Contains(l.words[0], "=") {
		return []records.ScopedPause{{Selector: l.next("a selector")}}
	}
	var scopes []records.ScopedPause
	for _, name := range l.nextNodes() {
		scopes = append(scopes, records.ScopedPause{Node: name})
	}
	return scopes
}

func pause(l *line) act {
	scopes := l.scopes()
	return final(func(st *stage) {
		for _, scope := range scopes {
			st.PauseSome(scope, l.lasts)
		}
		if scopes == nil {
			st.Pause(l.lasts)
		}
	})
}

func resume(l *line) act {
	scopes := l.scopes()
	return final(func(st *stage) {
		for _, scope := range scopes {
			st.ResumeSome(scope)
		}
		if scopes == nil {
			st.Resume()
		}
	})
}
