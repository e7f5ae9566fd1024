package table

import (
	"strings"
	"testing"
)

func TestCellsWrapAtWordsToFitTheWidth(t *testing.T) {
	rows := func() Table {
		return Table{{"NODE", "WHY", "N"}, {"a", "it has been silent for a long time", ""}, {"prose belongs to no column at all"}}
	}
	for width, want := range map[int]string{
		0:  "NODE   WHY                                  N\na      it has been silent for a long time   -\nprose belongs to no column at all\n",
		30: "NODE   WHY                   N\na      it has been silent    -\n       for a long time\nprose belongs to no column at\nall\n",
	} {
		var out strings.Builder
		if err := Print(&out, width, rows()); err != nil || out.String() != want {
			t.Errorf("at %d: got\n%s", width, &out)
		}
	}
}
