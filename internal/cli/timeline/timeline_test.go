package timeline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestARowSpeaksOnlyForEntriesThatAgree(t *testing.T) {
	var entries []records.Entry
	add := func(count int, code records.Code, detail func(int) string) {
		for i := range count {
			entries = append(entries, records.Entry{Code: code, Node: fmt.Sprint("n", len(entries)), Detail: detail(i)})
		}
	}
	add(1, records.Fenced, func(int) string { return "ann has confirmed that it is off" })
	add(maxRows, records.Fenced, func(int) string { return "its fence devices say Off" })
	add(2, records.PoweredOff, func(i int) string { return fmt.Sprintf("silent for %d0s", 5+i) })

	got := Table(entries, func(time.Time) string { return "noon" }, false)

	for i, want := range [][]string{
		{"noon", "n0", "fenced: ann has confirmed that it is off"},
		{"noon", "100 nodes", "fenced: its fence devices say Off"},
		{"noon", "2 nodes", "switched off: e.g. silent for 50s"},
	} {
		if !slices.Equal(got[1+i], want) {
			t.Errorf("got %q, want %q", got[1+i], want)
		}
	}
}
