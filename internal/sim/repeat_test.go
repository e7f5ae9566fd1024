package sim_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

var dump = flag.String("dump", "", "write the timelines of random scripts to this folder")

// TestARunCanBeRepeated catches decisions that hang on the order of a map, or on the real clock.
func TestARunCanBeRepeated(t *testing.T) {
	t.Parallel()
	// One seed has a lone replica, and the other has standbys.
	for _, seed := range []int{3, 9} {
		first := randomTimeline(t, seed)
		second := randomTimeline(t, seed)
		if diff := diffLines(first, second); diff != "" {
			t.Errorf("two runs of seed %d differ (-first +second):\n%s", seed, diff)
		}
	}
}

// TestDumpRandomTimelines is a tool for a change that should move no decision: run it with -dump=FOLDER before and
// after the change, and compare the folders.
func TestDumpRandomTimelines(t *testing.T) {
	if *dump == "" {
		t.Skip("needs -dump=FOLDER")
	}
	if err := os.MkdirAll(*dump, 0o755); err != nil {
		t.Fatal(err)
	}
	for seed := 1; seed <= *seeds; seed++ {
		name := fmt.Sprintf("%02d-%s.txt", seed, profileOf(seed).name)
		writeFile(t, filepath.Join(*dump, name), randomTimeline(t, seed))
	}
}

// randomTimeline returns a seed's script, followed by all that happens in it.
func randomTimeline(t *testing.T, seed int) string {
	t.Helper()
	p := profileOf(seed)
	period := p.scaled(47 * time.Second)
	length := p.scaled(troubleLasts + longestSpell)
	source := randomScript(seed)
	source += "show events pods edits replicas\n"
	source += fmt.Sprintf("%v status every %v times %d\n", period, period, length/period)
	source += fmt.Sprintf("%v end\n", length)
	return source + "\n" + play(t, source).Exact()
}
