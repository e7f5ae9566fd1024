package sim_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
)

// TestScenarios plays the files in testdata/scenarios, whose README describes them.
func TestScenarios(t *testing.T) {
	t.Parallel()
	folder := filepath.Join("testdata", "scenarios")
	paths, err := filepath.Glob(filepath.Join(folder, "*", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(path[len(folder)+1:], ".txtar")
		t.Run(filepath.ToSlash(name), func(t *testing.T) { playScenario(t, path) })
	}
}

func playScenario(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rule := strings.TrimSpace(string(archive.Comment))
	if !strings.HasSuffix(rule, ".") || len(archive.Files) != 2 || archive.Files[0].Name != "script" || archive.Files[1].Name != "timeline" {
		t.Fatalf(`%s must hold a sentence that states its rule, then "-- script --", then "-- timeline --"`, path)
	}
	// Blank lines in the place of the rule make an error name the line of the file.
	source := strings.Repeat("\n", strings.Count(string(archive.Comment), "\n")+1) + string(archive.Files[0].Data)
	want, got := string(archive.Files[1].Data), play(t, source).Brief()
	switch {
	case got == want:
	case *update:
		archive.Files[1].Data = []byte(got)
		writeFile(t, path, string(txtar.Format(archive)))
	default:
		t.Errorf("%s\nThe timeline of %s differs (-want +got):\n%s", rule, path, cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")))
	}
}
