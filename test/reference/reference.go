// Package reference keeps the manual's tables of flags, policy fields, metrics and alerts equal to their sources.
// Each table has a test that fails if the page is stale, and that rewrites it under `make generate`.
package reference

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

var update = flag.Bool("update-reference", false, "rewrite the generated tables of the manual")

// Table is a heading and rows.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// String returns the table in Markdown.
func (t Table) String() string {
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

// Code returns text in backticks, or nothing for none.
func Code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Flags returns a row for each flag of a set, in the order of their declaration.
func Flags(flags *pflag.FlagSet) Table {
	t := Table{{"Flag", "Meaning"}}
	flags.SortFlags = false
	flags.VisitAll(func(f *pflag.Flag) {
		name := "--" + f.Name
		if f.DefValue != "" && f.DefValue != "false" {
			name += "=" + f.DefValue
		}
		t.Add(Code(name), f.Usage)
	})
	return t
}

// Keep compares the named part of a page with what it should be. The test's package must lie two folders deep.
func Keep(t *testing.T, page, name, want string) {
	t.Helper()
	path := filepath.Join("../../docs", page)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	start := "<!--generated:" + name + "-->\n"
	const end = "<!--end-->\n"
	before, rest, _ := strings.Cut(string(text), start)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s lacks the markers %q and %q", page, start, end)
	case *update:
		if err := os.WriteFile(path, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != want:
		t.Errorf("the %s in docs/%s are stale: run make generate", name, page)
	}
}
