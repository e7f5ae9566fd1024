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
)

// These tests are about counts that a timeline does not show.

// traffic is the requests of one run.
type traffic struct {
	*sim.World
	// sent and byClass count the requests that were sent.
	sent    map[action.Kind]int
	byClass map[action.Class]int
	// landed has the writes to nodes and pods that the API server stored.
	landed map[action.Kind][]action.Request
	// records has the status records that were sent.
	records []*records.Status
}

func (tr *traffic) sentIn(classes ...action.Class) int {
	total := 0
	for _, class := range classes {
		total += tr.byClass[class]
	}
	return total
}

func measure(t *testing.T, source string) *traffic {
	t.Helper()
	s := parse(t, source)
	tr := &traffic{
		World:   sim.New(s.Config),
		sent:    map[action.Kind]int{},
		byClass: map[action.Class]int{},
		landed:  map[action.Kind][]action.Request{},
	}
	tr.Hooks.Sent = func(s sim.Sending) {
		tr.sent[s.Kind]++
		tr.byClass[s.Class]++
		if s.Kind == action.WriteStatus {
			tr.records = append(tr.records, s.StatusWrite().Status)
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
		silence := mark.At.Sub(tr.Machine(mark.Node.Name).Heard())
		if silence < 50*time.Second || silence > 50*time.Second+2*engine.Tick {
			t.Fatalf("%s was marked after %v of silence, want 50s and at most two ticks", mark.Node.Name, silence)
		}
	}
	// The Leases run out within ten seconds, each of which allows four lists and twenty single reads.
	reads := tr.sent[action.ReadLease]
	if reads > 220 {
		t.Errorf("%d single reads, want at most 220", reads)
	}
	if lists := tr.sentIn(action.LeaseChecks) - reads; lists < 20 || lists > 50 {
		t.Errorf("%d lists, want 20 to 50", lists)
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
		if write.StartsEviction() {
			tainted++
		}
	}
	if tainted != 100 {
		t.Errorf("%d nodes were tainted, want 100", tainted)
	}
	forNodes := tr.sentIn(action.PodLists, action.LeaseChecks, action.NodeConditions, action.NodeTaints)
	if forNodes > 500 {
		t.Errorf("%d requests for nodes, want at most 500", forNodes)
	}
	if forPods := tr.sentIn(action.PodReadiness, action.PodRemoval); forPods != 100 {
		t.Errorf("%d requests for pods, want 100", forPods)
	}
}

// The cluster is a tenth of a large one, and so is the rate limit.
func TestPodsBehindServicesAreMarkedInUnderAThirdOfTheTime(t *testing.T) {
	t.Parallel()
	tr := measure(t, `
		set seed=1 kube-api-qps=20 kube-api-burst=30
		nodes a,b,c 100
		pod batch a count=24 tolerate=down:1h
		pod web a count=6 tolerate=down:1h
		service web
		1m kill a
		6m end`)
	marks := tr.landed[action.MarkPodNotReady]
	if len(marks) != 3000 {
		t.Fatalf("%d pods were marked, want 3000", len(marks))
	}
	began := tr.landed[action.MarkUnknown][0].At
	var forService, forAll time.Duration
	for _, mark := range marks {
		forAll = mark.At.Sub(began)
		if strings.HasPrefix(mark.Pod.Name, "web") {
			forService = forAll
		}
	}
	if forService > forAll*3/10 {
		t.Errorf("the pods behind the Service took %v of %v, want at most three tenths", forService, forAll)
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
	// measured is the latest record with measurements of its own.
	measured := tr.records[0]
	shared := 0
	for _, record := range tr.records[1:] {
		if age := record.Updated.Sub(measured.Updated); age >= 30*time.Second {
			t.Fatalf("the measurements of %v stood for %v", measured.Updated, age)
		}
		if cmp.Equal(record.Heartbeats, measured.Heartbeats) {
			shared++
		} else {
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
