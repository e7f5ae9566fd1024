package script

import (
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
	var spec api.Spec
	fields := strings.Join(l.words, " ")
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		l.fail("%v", err)
	}
	if l.words = nil; !strings.Contains(fields, "nodeSelector") && !spec.AllNodes {
		spec.NodeSelector.MatchLabels = map[string]string{"pool": name}
	}
	return func(st *stage) func() {
		st.SetPolicy(name, spec)
		return func() { st.DeletePolicy(name) }
	}
}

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
	return onMachines(names, func(m *sim.Machine) { m.Label(key, value) }, func(m *sim.Machine) { m.Label(key, "") })
}

func detect(l *line) act {
	names, kind := l.nextNodes(), v1.NodeConditionType(l.next("a condition"))
	posting := func(status v1.ConditionStatus) func(*sim.Machine) {
		return func(m *sim.Machine) { m.SetCondition(kube.Condition{Type: kind, Status: status}) }
	}
	return onMachines(names, posting(v1.ConditionTrue), posting(v1.ConditionFalse))
}

func answer(l *line) act {
	return onMachines(l.nextNodes(), func(m *sim.Machine) { m.Isolate(true) }, func(m *sim.Machine) { m.Isolate(false) })
}

// scopes takes a selector or a list of nodes, if there is one.
func (l *line) scopes() (scopes []records.ScopedPause) {
	switch {
	case len(l.words) == 0:
	case strings.Contains(l.words[0], "="):
		scopes = append(scopes, records.ScopedPause{Selector: l.next("a selector")})
	default:
		for _, name := range l.nextNodes() {
			scopes = append(scopes, records.ScopedPause{Node: name})
		}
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
