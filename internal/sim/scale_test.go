package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

// These tests are about counts that a timeline does not show.

// traffic is the requests of one run.
type traffic struct {
	*sim.World
	sent    map[action.Kind]int
	byClass map[action.Class]int
	landed  map[action.Kind][]action.Request
	records []*records.Status
}

func measure(t *testing.T, source string) *traffic {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	tr := &traffic{sim.New(s.Config), map[action.Kind]int{}, map[action.Class]int{}, map[action.Kind][]action.Request{}, nil}
	tr.Hooks.Sent = func(s sim.Sending) {
		tr.sent[s.Kind]++
		tr.byClass[s.Class]++
		if s.Kind == action.WriteStatus {
			tr.records = append(tr.records, s.Status)
		}
	}
	tr.Hooks.Landing = func(r action.Request) { tr.landed[r.Kind] = append(tr.landed[r.Kind], r) }
	if _, err := s.RunIn(tr.World); err != nil {
		t.Fatal(err)
	}
	return tr
}

func TestThousandsOfLeasesAreCheckedByList(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1 kube-api-qps=0
		nodes a,b,c 1000
		1m kill a,b
		1m51s end`)
	marks := tr.landed[action.MarkUnknown]
	if len(marks) != 2000 {
		t.Errorf("%d nodes were marked, want 2000", len(marks))
	}
	for _, mark := range marks {
		if silence := mark.At.Sub(tr.Machine(mark.Node.Name).Heard()); silence < 50*time.Second || silence > 50*time.Second+2*engine.Tick {
			t.Fatalf("%s was marked after %v of silence, want 50s and at most two ticks", mark.Node.Name, silence)
		}
	}
	// The Leases run out within ten seconds, each of which allows four lists and twenty single reads.
	if lists, reads := tr.byClass[action.LeaseChecks]-tr.sent[action.ReadLease], tr.sent[action.ReadLease]; lists < 20 || lists > 50 || reads > 220 {
		t.Errorf("%d lists and %d single reads, want 20 to 50 and at most 220", lists, reads)
	}
}

func TestALostZoneCostsOneRequestAPodAndFiveANode(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1 node-eviction-rate=1
		nodes a,b,c 100
		pod web all tolerate=down:5m
		1m kill a
		6m30s end`)
	tainted := 0
	for _, write := range tr.landed[action.UpdateNode] {
		if write.Taints.StartsEviction() {
			tainted++
		}
	}
	forNodes := tr.byClass[action.PodLists] + tr.byClass[action.LeaseChecks] + tr.byClass[action.NodeConditions] + tr.byClass[action.NodeTaints]
	if forPods := tr.byClass[action.PodReadiness] + tr.byClass[action.PodRemoval]; tainted != 100 || forNodes > 500 || forPods != 100 {
		t.Errorf("%d nodes tainted, with %d requests for nodes and %d for pods; want 100, at most 500, and 100", tainted, forNodes, forPods)
	}
}

func TestPodsBehindServicesAreMarkedInUnderAThirdOfTheTime(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1
		nodes a,b,c 1000
		pod batch a count=24 tolerate=down:1h
		pod web a count=6 tolerate=down:1h
		service web
		1m kill a
		6m end`)
	began, marks := tr.landed[action.MarkUnknown][0].At, tr.landed[action.MarkPodNotReady]
	var traffic time.Duration
	for _, mark := range marks {
		if strings.HasPrefix(mark.Pod.Name, "web") {
			traffic = mark.At.Sub(began)
		}
	}
	if all := marks[len(marks)-1].At.Sub(began); len(marks) != 30000 || traffic > all*3/10 {
		t.Errorf("%d pods were marked in %v, those behind the Service in %v; want 30,000, and 0.3 of the time", len(marks), all, traffic)
	}
}

func TestALargeClustersRecordsShareMeasurementsForUnderHalfAMinute(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1 node-eviction-rate=1
		nodes a,b 100
		nodes c 6000
		20s kill a
		3m end`)
	measured, shared := tr.records[0], 0
	for _, record := range tr.records[1:] {
		switch age := record.Updated.Sub(measured.Updated); {
		case age >= 30*time.Second:
			t.Fatalf("the measurements of %v stood for %v", measured.Updated, age)
		case cmp.Equal(record.Heartbeats, measured.Heartbeats):
			shared++
		default:
			measured = record
		}
	}
	if shared < max(len(tr.records)/2, 10) {
		t.Errorf("%d of %d records shared their measurements, want half and at least ten", shared, len(tr.records))
	}
}

func TestEventsAreBoundedWhileTheyCannotBeWritten(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		nodes a 10500
		fail write_event
		1s end`)
	if dropped := tr.Gauges().DroppedEvents; dropped != 500 {
		t.Errorf("dropped %d of 10,500 events, want 500", dropped)
	}
}

func TestOneStarvedNodeInAThousandIsReportedWithinFiveMinutes(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1
		nodes a 1000
		starve a-1 45s
		5m end`)
	var got []string
	for kind, writes := range tr.landed {
		for _, write := range writes {
			got = append(got, string(kind)+" "+write.Node.Name)
		}
	}
	if diff := cmp.Diff([]string{"set_degraded a-1"}, got); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}
