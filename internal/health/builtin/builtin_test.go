package builtin

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestAnySignThatAControllerIsOnWins(t *testing.T) {
	const on, off, unknown = records.On, records.Off, records.Unknown
	type states struct{ nodeLifecycle, taintEviction records.BuiltInState }
	marked := records.Sightings{NodeLifecycle: "marked node a"}
	evicted := records.Sightings{TaintEviction: "evicted pod a"}
	for name, test := range map[string]struct {
		flag string
		pods states
		seen records.Sightings
		want states
	}{
		"no evidence":                  {flag: Auto, want: states{unknown, unknown}},
		"only the pods":                {flag: Auto, pods: states{off, on}, want: states{off, on}},
		"declared off":                 {flag: "off", pods: states{unknown, unknown}, want: states{off, off}},
		"declared off in vain":         {flag: "off", pods: states{off, on}, want: states{off, on}},
		"declared on":                  {flag: "on", pods: states{off, off}, want: states{on, on}},
		"an eviction":                  {flag: Auto, seen: evicted, want: states{unknown, on}},
		"a mark":                       {flag: Auto, seen: marked, want: states{on, on}},
		"a mark, and eviction is off":  {flag: Auto, pods: states{on, off}, seen: marked, want: states{on, off}},
		"an eviction despite its pods": {flag: Auto, pods: states{off, off}, seen: evicted, want: states{off, on}},
	} {
		evidence := Evidence{Flag: test.flag, Seen: test.seen}
		evidence.Pods.NodeLifecycle.State = test.pods.nodeLifecycle
		evidence.Pods.TaintEviction.State = test.pods.taintEviction
		verdict := evidence.Update()
		if got := (states{verdict.NodeLifecycle.State, verdict.TaintEviction.State}); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
