package history

import (
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// sameMoment is how far apart two replicas may date one event.
const sameMoment = 10 * time.Second

// seenByStandbys has the codes of what every replica sees happen, and so what two of them may both have kept.
var seenByStandbys = []records.Code{
	records.NotReady, records.HeardAgain, records.Recovered, records.ZoneChanged,
	records.PauseBegan, records.PauseEnded, records.HoldBegan, records.HoldEnded,
}

// merge returns the stored history, followed by those of our own entries that the previous leader did not store.
func merge(stored records.History, own *Log) Log {
	stored.Dropped = joinGaps(stored.Dropped, own.header.Dropped)
	stored.DroppedPods = joinGaps(stored.DroppedPods, own.header.DroppedPods)
	merged := logOf(stored)

	latestStored := map[subject]records.Entry{}
	for _, e := range stored.Entries {
		latestStored[subjectOf(&e)] = e
	}
	for _, e := range own.unpacked() {
		latest, ok := latestStored[subjectOf(&e)]
		if ok && alreadyStored(&e, &latest) {
			continue
		}
		// Once one entry on a subject is new, so are all that follow it.
		delete(latestStored, subjectOf(&e))
		merged.add(e)
	}
	return merged
}

func joinGaps(a, b records.Gap) records.Gap {
	return records.Gap{Count: a.Count + b.Count, Until: kube.Later(a.Until, b.Until)}
}

// alreadyStored reports whether the stored history covers one of our entries, given its latest entry on that subject.
func alreadyStored(e, latest *records.Entry) bool {
	if !slices.Contains(seenByStandbys, e.Code) {
		return false
	}
	if e.At.Before(latest.At) {
		return true
	}
	if e.Code != latest.Code || e.State != latest.State {
		return false
	}
	switch e.Code {
	case records.PauseBegan:
		return e.Until.Equal(latest.Until)
	case records.ZoneChanged, records.HoldBegan:
		// A process that has just started finds these anew, however old they are.
		return true
	default:
		return e.At.Sub(latest.At) <= sameMoment
	}
}

// subject is what a run of entries is about, such as one zone's state.
type subject struct {
	code     records.Code
	node     string
	zone     string
	selector string
	cause    records.Cause
}

// subjectOf gives the start and the end of a pause or a hold the same subject.
func subjectOf(e *records.Entry) subject {
	code := e.Code
	switch code {
	case records.PauseEnded:
		code = records.PauseBegan
	case records.HoldEnded:
		code = records.HoldBegan
	}
	return subject{code: code, node: e.Node, zone: e.Zone, selector: e.Selector, cause: e.Cause}
}
