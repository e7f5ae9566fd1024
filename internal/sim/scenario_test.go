package sim_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

var update = flag.Bool("update", false, "rewrite the timelines of the scenarios")

// TestScenarios plays the files in testdata/scenarios, whose README describes them.
func TestScenarios(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join("testdata", "scenarios", "*", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		group := filepath.Base(filepath.Dir(path))
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(group+"/"+name, func(t *testing.T) {
			t.Parallel()
			playScenario(t, path)
		})
	}
}

func playScenario(t *testing.T, path string) {
	archive := readScenario(t, path)
	scriptFile := &archive.Files[0]
	timelineFile := &archive.Files[1]

	// Blank lines in the place of the rule make an error name the line of the file.
	linesBefore := bytes.Count(archive.Comment, []byte("\n")) + 1
	got := play(t, strings.Repeat("\n", linesBefore)+string(scriptFile.Data)).Brief()

	diff := diffLines(string(timelineFile.Data), got)
	if diff == "" {
		return
	}
	if *update {
		timelineFile.Data = []byte(got)
		writeFile(t, path, string(txtar.Format(archive)))
		return
	}
	t.Errorf("%sThe timeline of %s differs (-want +got):\n%s", archive.Comment, path, diff)
}

func readScenario(t *testing.T, path string) *txtar.Archive {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	statesRule := bytes.HasSuffix(bytes.TrimSpace(archive.Comment), []byte("."))
	hasParts := len(archive.Files) == 2 && archive.Files[0].Name == "script" && archive.Files[1].Name == "timeline"
	if !statesRule || !hasParts {
		t.Fatalf(`%s must hold a sentence that states its rule, then "-- script --", then "-- timeline --"`, path)
	}
	return archive
}

func parse(t *testing.T, source string) *script.Script {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func play(t *testing.T, source string) sim.Timeline {
	t.Helper()
	timeline, err := parse(t, source).Run()
	if err != nil {
		t.Fatal(err)
	}
	return timeline
}

// diffLines returns the lines in which two texts differ; nothing if they are the same.
func diffLines(a, b string) string {
	if a == b {
		return ""
	}
	return cmp.Diff(strings.Split(a, "\n"), strings.Split(b, "\n"))
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
