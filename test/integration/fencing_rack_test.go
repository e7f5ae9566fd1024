package integration

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func TestStatusLeadsFromADarkRackToItsFailover(t *testing.T) {
	m := newMetal(t, 9, "fencing: {mode: PowerOff}")
	rack := m.kubelets[:3]
	m.label("rack", "7", rack...)
	for _, k := range rack[:2] {
		pod := objects.Pod("db-"+k.Name(), k.Name())
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "db", Controller: new(true)}
		pod.OwnerReferences = []metav1.OwnerReference{owner}
		m.createPod(pod)
	}
	m.start()

	for _, k := range rack {
		k.Silence()
		m.bmc.Set(k.Name(), func(s *bmc.System) { s.OnAsk = func() { panic(http.ErrAbortHandler) } })
	}
	m.awaitOverview("3 nodes silent since", "all with rack=7; the BMCs or other fence devices do not answer.\n"+
		"2 StatefulSet pods cannot move until the power is known to be off.")
	text := m.succeed("status")
	t.Log(text)
	expectNoMention(t, text, "cut its power")
	for line := range strings.Lines(text) {
		if len(line) > 120+len("\n") {
			t.Errorf("a line is over 120 columns: %s", line)
		}
	}

	// One node that lives keeps the whole command from doing anything.
	expectFailure(t, m.command("fence", "a-8", "-l", "rack=7", "--confirmed-off"), "nothing is done: a-8 sent a heartbeat")
	preview := m.command("fence", "-l", "rack=7")
	expectFailure(t, preview, "add --confirmed-off")
	expectMentions(t, preview.Stdout, "default/db-a-0 on a-0, of a StatefulSet", "default/a-2 on a-2")
	nothingHappensFor(quiet)
	m.expectUnfenced(m.kubelets...)

	// The suggested line finds this cluster by itself.
	suggested := regexp.MustCompile(`(?m)^  \S+ (fence .*)$`).FindStringSubmatch(strings.ReplaceAll(text, "\\\n", ""))
	if suggested == nil {
		t.Fatalf("status suggests no fence command:\n%s", text)
	}
	result, err := binary.Run(patiently(t), append(strings.Fields(suggested[1]), "--reason=the breaker has tripped")...)
	must(t, err)
	t.Log(result.Stdout)
	expectSuccess(t, result)
	for _, pod := range []string{"db-a-0", "db-a-1", "a-2"} {
		m.awaitGone(pod)
	}
	m.expectUnfenced(m.kubelets[3:]...)
	eventually(t, "the history has the reason", func() bool {
		return strings.Contains(m.succeed("history", "a-2"), "has confirmed that it is off (the breaker has tripped)")
	})
	m.awaitOverview("3 nodes down since", "the pods are free to start elsewhere")
	t.Log(m.succeed("status"), m.succeed("status", "a-0"), m.succeed("history", "-l", "rack=7"))
}
