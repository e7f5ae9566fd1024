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

var (
	start    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	noRecord = action.Result{Outcome: action.Missing}
)

type fakeClock struct{ now time.Time }

func (c *fakeClock) Now() time.Time            { return c.now }
func (c *fakeClock) BlindnessEnded() time.Time { return time.Time{} }

// newLeader returns a Recorder that saw some transitions as a standby, won the election, and has read the record.
func newLeader(clock *fakeClock, read action.Result, asStandby ...journal.Transition) *Recorder {
	r := NewRecorder(clock, func(journal.Transition) {})
	for _, t := range asStandby {
		r.Take(t)
	}
	r.Take(journal.Transition{Kind: journal.Led, At: clock.now, Detail: "next"})
	read.Request = *r.Next()
	r.Done(read)
	return r
}

func nodeNamed(name string) *kube.Node { return &kube.Node{Meta: kube.Meta{Name: name}} }

func answered(at time.Time, request action.Request) journal.Transition {
	result := &action.Result{Request: request}
	return journal.Transition{Kind: journal.Answered, At: at, Node: request.Node, Result: result}
}

func TestTheLargestHistoryFitsAndSaysWhatItDropped(t *testing.T) {
	const pods = 40_000
	random := rand.New(rand.NewPCG(1, 1))
	randomName := func() string { return strconv.FormatUint(random.Uint64(), 36) }
	r := newLeader(&fakeClock{start}, noRecord)
	for i := range pods {
		r.Take(answered(start.Add(time.Duration(i)*37*time.Millisecond), action.Request{
			Kind: action.DeletePod,
			Node: nodeNamed(randomName() + randomName()),
			Pod:  &kube.Pod{Meta: kube.Meta{Namespace: "n", Name: randomName()}},
		}))
	}

	history := r.Flush().HistoryWrite().History
	record, err := history.Record(records.Home{})
	if err != nil {
		t.Fatal(err)
	}
	if size := len(record.BinaryData["history.json.gz"]); size > 1000<<10 {
		t.Errorf("the record has %d bytes", size)
	}
	if first := history.Entries[0]; first.Code != records.NewLeader {
		t.Errorf("it begins with %+v, want the new leader", first)
	}
	dropped := history.DroppedPods
	if dropped.Count == 0 || dropped.Count+len(history.Entries) != pods+1 {
		t.Errorf("it has %d entries after dropping %d of %d pods", len(history.Entries), dropped.Count, pods)
	}
	if oldestKept := history.Entries[1].At; !dropped.Until.Before(oldestKept) {
		t.Errorf("it dropped pods until %v, but kept one of %v", dropped.Until, oldestKept)
	}
}

func TestANewLeaderAddsOnlyWhatTheLastDidNotSee(t *testing.T) {
	pause := &records.ScopedPause{Pause: records.Pause{Until: start.Add(time.Hour)}}
	stored := &records.History{Entries: []records.Entry{
		{At: start, Code: records.PauseBegan, Until: pause.Until},
		{At: start, Code: records.Recovered, Node: "a"},
	}}
	r := newLeader(&fakeClock{start.Add(time.Minute)}, action.Result{Reply: action.HistoryReply{History: stored}},
		journal.Transition{Kind: journal.BecameReady, At: start.Add(time.Second), Node: nodeNamed("a")},
		journal.Transition{Kind: journal.Paused, At: start.Add(30 * time.Second), Pause: pause},
		journal.Transition{Kind: journal.BecameReady, At: start.Add(50 * time.Second), Node: nodeNamed("b")},
	)
	var got []string
	for _, e := range r.Flush().HistoryWrite().History.Entries {
		got = append(got, string(e.Code)+"/"+e.Node)
	}
	if want := []string{"paused/", "recovered/a", "recovered/b", "leader/"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARecordThatWasNotReadIsNeverOverwritten(t *testing.T) {
	failedReads := map[string]action.Result{
		"refused":            {Outcome: action.Refused, Err: errors.New("forbidden")},
		"unanswered":         {Outcome: action.Lost},
		"of another version": {Reply: action.HistoryReply{Malformed: records.ErrOtherVersion}},
	}
	for name, read := range failedReads {
		clock := &fakeClock{start}
		r := newLeader(clock, read)
		clock.now = start.Add(time.Hour)
		if r.Flush() != nil {
			t.Errorf("%s: the record is overwritten", name)
		}
		if next := r.Next(); next == nil || next.Kind != action.ReadHistory {
			t.Errorf("%s: got %+v, want another read", name, next)
		}
	}
}

func TestAZoneThatFellAndRoseBetweenLeadersEndsNormal(t *testing.T) {
	zoneChanged := func(state records.ZoneState, after time.Duration) journal.Transition {
		zone := &records.Zone{Name: "a", State: state}
		return journal.Transition{Kind: journal.ZoneChanged, At: start.Add(after), Zone: zone}
	}
	stored := &records.History{Entries: []records.Entry{
		{At: start, Code: records.ZoneChanged, Zone: "a", State: records.ZoneNormal},
	}}
	r := newLeader(&fakeClock{start.Add(time.Minute)}, action.Result{Reply: action.HistoryReply{History: stored}},
		zoneChanged(records.ZonePartial, time.Second),
		zoneChanged(records.ZoneNormal, 2*time.Second),
	)
	got := r.Flush().HistoryWrite().History.Entries
	if len(got) != 4 || got[2].State != records.ZoneNormal {
		t.Errorf("got %+v, want Normal, PartialDisruption, Normal and the new leader", got)
	}
}

func TestTheMarksOfOneOutageMakeOneEntryWhicheverAnswerComesFirst(t *testing.T) {
	node := &kube.Node{Meta: kube.Meta{Name: "a"}, Ready: v1.ConditionUnknown}
	writes := []action.Kind{action.MarkPodNotReady, action.MarkUnknown, action.MarkPodNotReady}
	ends := []journal.Kind{journal.BecameReady, journal.BecameNotReady, journal.HeardAgain, journal.NodeRemoved}
	for _, end := range ends {
		r := newLeader(&fakeClock{start}, noRecord)
		for range 2 {
			for _, kind := range writes {
				request := action.Request{Kind: kind, Node: node, Body: action.ConditionChange{Heard: start}}
				r.Take(answered(start, request))
			}
			r.Take(journal.Transition{Kind: end, At: start, Node: node})
		}
		var counts []int
		for _, e := range r.Flush().HistoryWrite().History.Entries {
			if e.Code == records.PodsMarked {
				counts = append(counts, e.Count)
			}
		}
		if !slices.Equal(counts, []int{2, 2}) {
			t.Errorf("two outages that end in %s, with two marks each, have the counts %v", plainCodes[end], counts)
		}
	}
}
