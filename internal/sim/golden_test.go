package sim_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

var (
	update = flag.Bool("update", false, "rewrite the expected timelines")
	dump   = flag.String("dump", "", "write every golden timeline in full to this folder")
)

const (
	goldenSeeds = 40
	// The first few are kept in full, so that a change shows what it is. The rest are digests.
	goldenSeedsInFull = 3
)

// TestGoldenTimelines fails on any change of behaviour, wanted or not.
func TestGoldenTimelines(t *testing.T) {
	t.Parallel()
	var digests strings.Builder
	for seed := 1; seed <= goldenSeeds; seed++ {
		name, text := goldenTimeline(t, seed)
		fmt.Fprintf(&digests, "%s %d lines %.8x\n", name, strings.Count(text, "\n"), sha256.Sum256([]byte(text)))
		if seed <= goldenSeedsInFull {
			expectFile(t, filepath.Join("testdata", "golden", name+".txt"), text)
		}
		if *dump != "" {
			writeFile(t, filepath.Join(*dump, name+".txt"), text)
		}
	}
	expectFile(t, filepath.Join("testdata", "golden", "digests.txt"), digests.String())
	if t.Failed() {
		t.Log("To see every difference, run this test with -dump=FOLDER before and after the change, and diff the folders.")
	}
}

// goldenTimeline returns a seed's script followed by its timeline.
func goldenTimeline(t *testing.T, seed int) (name, text string) {
	t.Helper()
	p, source := randomScript(seed)
	period := p.scaled(47 * time.Second)
	length := p.scaled(troubleLasts + longestSpell)
	source += fmt.Sprintf("show events pods edits replicas\n%v status every %[1]v times %d\n%v end\n", period, length/period, length)
	return fmt.Sprintf("%02d-%s", seed, p.name), source + "\n" + play(t, source).Exact()
}

func play(t *testing.T, source string) sim.Timeline {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	timeline, err := s.Run()
	if err != nil {
		t.Fatal(err)
	}
	return timeline
}

func expectFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		writeFile(t, path, got)
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(want) != got {
		lines := strings.SplitAfter(cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")), "\n")
		t.Errorf("%s differs (-want +got); if that is meant, run with -update:\n%s", path, strings.Join(lines[:min(len(lines), 60)], ""))
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
