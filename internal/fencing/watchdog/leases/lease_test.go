package leases

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

func TestMoreThanFourWitnessesAreMalformed(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	for count, want := range map[int]int{4: 4, 5: 0} {
		var stored lease
		stored.Metadata.Annotations = map[string]string{
			stateAnnotation:      *encode(watchdog.State{Witnesses: names[:count]}),
			assignmentAnnotation: *encode(watchdog.Assignment{Witnesses: names[:count]}),
		}
		record := stored.record()
		if len(record.State.Witnesses) != want || len(record.Assignment.Witnesses) != want {
			t.Errorf("of %d witnesses, the state has %v and the assignment %v; want %d in each",
				count, record.State.Witnesses, record.Assignment.Witnesses, want)
		}
	}
}
