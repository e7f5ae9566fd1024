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

func TestLongNamesBreakAtTheirJointsIfTheyMust(t *testing.T) {
	var out strings.Builder
	err := Print(&out, 50, Table{{"ip-10-0-123-123.us-west-2.compute.internal", "kube-system/coredns-7db6d8ff4d-x2x9p"}})
	if want := "ip-10-0-123-123.us-       kube-system/coredns-\nwest-2.compute.internal   7db6d8ff4d-x2x9p\n"; err != nil || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
