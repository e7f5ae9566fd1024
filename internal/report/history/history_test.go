package history

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type stillClock struct{ now time.Time }

func (c *stillClock) Now() time.Time      { return c.now }
func (c *stillClock) Regained() time.Time { return time.Time{} }

func leader(clock *stillClock, stored action.Result, before ...journal.Transition) *Recorder {
	r := NewRecorder(clock, func(journal.Transition) {})
	for _, t := range append(before, journal.Transition{Kind: journal.Led, At: clock.now, Detail: "next"}) {
		r.Take(t)
	}
	stored.Request = *r.Next()
	r.Done(stored)
	return r
}

func TestTheLargestHistoryFitsAndSaysWhatItDropped(t *testing.T) {
	r, dice := leader(&stillClock{start}, action.Result{Outcome: action.Missing}), rand.New(rand.NewPCG(1, 1))
	const pods = 40_000
	for i := range pods {
		name := strconv.FormatUint(dice.Uint64(), 36) + strconv.FormatUint(dice.Uint64(), 36)
		node, pod := &kube.Node{Meta: kube.Meta{Name: name}}, &kube.Pod{Meta: kube.Meta{Namespace: "n", Name: strconv.FormatUint(dice.Uint64(), 36)}}
		r.Take(journal.Transition{Kind: journal.Answered, At: start.Add(time.Duration(i) * 37 * time.Millisecond), Node: node,
			Result: &action.Result{Request: action.Request{Kind: action.DeletePod, Node: node, Pod: pod}}})
	}
	h := r.Flush().History
	record, err := h.Record(records.Home{})
	if err != nil || len(record.BinaryData["history.json.gz"]) > 1000<<10 {
		t.Fatalf("the record has %d bytes: %v", len(record.BinaryData["history.json.gz"]), err)
	}
	if h.Entries[0].Code != records.NewLeader || h.DroppedPods.Count == 0 || h.DroppedPods.Count+len(h.Entries) != pods+1 || !h.DroppedPods.Until.Before(h.Entries[1].At) {
		t.Errorf("it begins with %+v, and has %d entries after dropping %+v and %+v", h.Entries[0], len(h.Entries), h.Dropped, h.DroppedPods)
	}
}

func TestANewLeaderAddsOnlyWhatTheLastDidNotSee(t *testing.T) {
	pause := &records.ScopedPause{Pause: records.Pause{Until: start.Add(time.Hour)}}
	ready := func(node string, at time.Duration) journal.Transition {
		return journal.Transition{Kind: journal.BecameReady, At: start.Add(at), Node: &kube.Node{Meta: kube.Meta{Name: node}}}
	}
	stored := &records.History{Entries: []records.Entry{{At: start, Code: records.PauseBegan, Until: pause.Until}, {At: start, Code: records.Recovered, Node: "a"}}}
	r := leader(&stillClock{start.Add(time.Minute)}, action.Result{StoredHistory: stored},
		ready("a", time.Second), journal.Transition{Kind: journal.Paused, At: start.Add(30 * time.Second), Pause: pause}, ready("b", 50*time.Second))
	var got []string
	for _, e := range r.Flush().History.Entries {
		got = append(got, string(e.Code)+e.Node)
	}
	if want := []string{"paused", "recovereda", "recoveredb", "leader"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARecordThatWasNotReadIsNeverOverwritten(t *testing.T) {
	for _, read := range []action.Result{{Outcome: action.Refused, Err: errors.New("forbidden")}, {Outcome: action.Lost}, {Malformed: records.ErrOtherVersion}} {
		clock := &stillClock{start}
		r := leader(clock, read)
		if clock.now = start.Add(time.Hour); r.Flush() != nil || r.Next().Kind != action.ReadHistory {
			t.Errorf("after %+v, want another read and no write", read)
		}
	}
}

func TestAZoneThatFellAndRoseBetweenLeadersEndsNormal(t *testing.T) {
	zone := func(state records.ZoneState, at time.Duration) journal.Transition {
		return journal.Transition{Kind: journal.ZoneChanged, At: start.Add(at), Zone: &records.Zone{Name: "a", State: state}}
	}
	stored := &records.History{Entries: []records.Entry{{At: start, Code: records.ZoneChanged, Zone: "a", State: records.ZoneNormal}}}
	r := leader(&stillClock{start.Add(time.Minute)}, action.Result{StoredHistory: stored}, zone(records.ZonePartial, time.Second), zone(records.ZoneNormal, 2*time.Second))
	if got := r.Flush().History.Entries; len(got) != 4 || got[2].State != records.ZoneNormal {
		t.Errorf("got %+v", got)
	}
}

func TestTheMarksOfOneOutageMakeOneEntryWhicheverAnswerComesFirst(t *testing.T) {
	for _, end := range []journal.Kind{journal.BecameReady, journal.BecameNotReady, journal.HeardAgain, journal.NodeRemoved} {
		r, node := leader(&stillClock{start}, action.Result{Outcome: action.Missing}), &kube.Node{Meta: kube.Meta{Name: "a"}, Ready: v1.ConditionUnknown}
		for range 2 {
			for _, kind := range []action.Kind{action.MarkPodNotReady, action.MarkUnknown, action.MarkPodNotReady} {
				r.Take(journal.Transition{Kind: journal.Answered, At: start, Node: node, Result: &action.Result{Request: action.Request{Kind: kind, Node: node, Heard: start}}})
			}
			r.Take(journal.Transition{Kind: end, At: start, Node: node})
		}
		var counts []int
		for _, e := range r.Flush().History.Entries {
			if e.Code == records.PodsMarked {
				counts = append(counts, e.Count)
			}
		}
		if !slices.Equal(counts, []int{2, 2}) {
			t.Errorf("two outages that end in %s, with two marks each, have the entries %v", plainCodes[end], counts)
		}
	}
}
