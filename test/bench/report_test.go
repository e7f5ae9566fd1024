package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

func TestVerdict(t *testing.T) {
	type values = map[subject]float64
	for name, c := range map[string]struct {
		figure figure
		want   verdict
	}{
		"at the ratio":        {figure{MaxRatio: 0.5, Values: values{stock: 4, ours: 2}}, met},
		"over the ratio":      {figure{MaxRatio: 0.5, Values: values{stock: 4, ours: 2.1}}, missed},
		"stock not measured":  {figure{MaxRatio: 0.5, Values: values{ours: 2}}, unjudged},
		"ours not measured":   {figure{MaxRatio: 0.5, Limit: new(1.0), Values: values{stock: 4}}, unjudged},
		"at a limit of zero":  {figure{Limit: new(0.0), Values: values{stock: 9, ours: 0}}, met},
		"over the limit":      {figure{Limit: new(0.0), Values: values{ours: 1}}, missed},
		"no target to be met": {figure{Values: values{stock: 1, ours: 2}}, unjudged},
	} {
		if got := c.figure.verdict(); got != c.want {
			t.Errorf("%s: verdict %q, want %q", name, got, c.want)
		}
	}
}

func TestOursIsJudgedAgainstTheBareWatch(t *testing.T) {
	for name, c := range map[string]struct {
		ours, bareWatch float64
		wantMisses      int
	}{
		"at the target":              {ours: 2.5, bareWatch: 2},
		"over the target":            {ours: 2.6, bareWatch: 2, wantMisses: 1},
		"too few heartbeats to time": {ours: 0.1, bareWatch: 0},
	} {
		var r result
		r.addBareWatch(windowCosts{of: map[subject]cost{ours: {cpu: c.ours}}, bareWatchCPU: c.bareWatch})
		if misses := r.missedTargets(); len(misses) != c.wantMisses {
			t.Errorf("%s: missed %v, want %d misses", name, misses, c.wantMisses)
		}
	}
}

func TestDelayCountsFromEachNodesOwnDeadline(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }
	seen := newReactions()
	mark := func(i int, seconds int64) {
		node := newNode(i, metav1.Time{})
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		seen.record(storage.Write{Object: node, Seen: at(seconds)})
	}
	seen.expect(nodeName(0), at(0))
	seen.expect(nodeName(1), at(10))
	mark(0, 2)
	mark(1, 11)
	mark(0, 30)
	if got := seen.worstDelay(seen.unknown); got != 2 || seen.mistake != nil {
		t.Errorf("worst delay %v with mistake %v, want 2 and none", got, seen.mistake)
	}
	if diff := cmp.Diff([]float64{2, 11}, seen.timeline(seen.unknown)); diff != "" {
		t.Errorf("timeline (-want +got):\n%s", diff)
	}
	seen.expect(nodeName(2), at(40))
	mark(2, 39)
	if seen.mistake == nil {
		t.Error("a mark before the deadline was accepted")
	}
}

func TestPublishReplacesOnlyTheScenariosThatRan(t *testing.T) {
	docs := t.TempDir()
	run := filepath.Join(t.TempDir(), resultsFile)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	measured := func(name string, value float64) result {
		r := result{
			Scenario:  name,
			Title:     "a < b",
			Timelines: map[subject]timeline{ours: {PodsNotReady: []float64{value}}},
		}
		r.add(figure{Measure: "delay", Unit: "s"}, ours, value)
		return r
	}
	must(os.WriteFile(filepath.Join(docs, pageFile), []byte("intro\n"+tableStart+tableEnd+"\noutro"), 0o600))
	firstRun := []result{measured("zone-equal", 11), measured("zone-default", 22)}
	secondRun := []result{measured("zone-equal", 33)}
	for _, results := range [][]result{firstRun, secondRun} {
		must(writeResults(run, results))
		must(publish(run, docs))
	}
	page, err := os.ReadFile(filepath.Join(docs, pageFile))
	must(err)
	for text, want := range map[string]bool{"intro": true, "outro": true, "11 s": false, "22 s": true, "33 s": true} {
		if strings.Contains(string(page), text) != want {
			t.Errorf("want %q in the page to be %t:\n%s", text, want, page)
		}
	}
	svg, err := os.ReadFile(filepath.Join(docs, chartFile))
	must(err)
	var drawing struct {
		Panels []struct{} `xml:"g"`
	}
	must(xml.Unmarshal(svg, &drawing))
	if len(drawing.Panels) != 2 {
		t.Errorf("the chart has %d panels, want 2", len(drawing.Panels))
	}
}
