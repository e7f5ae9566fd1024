// Package output prints a command's answer in the format that was asked for.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Format is the value of --output.
type Format string

// The formats. Wide is Table with nothing left out.
const (
	Table Format = "table"
	Wide  Format = "wide"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// Formats lists them.
var Formats = []Format{Table, Wide, JSON, YAML}

// Answer has stable codes as JSON, and tables for people.
type Answer interface {
	Tables(wide bool) []table.Table
}

// Validate returns an error that names the flag.
func (f Format) Validate() error {
	if !slices.Contains(Formats, f) {
		return fmt.Errorf("invalid --output %q: want table, wide, json or yaml", f)
	}
	return nil
}

// ForPeople reports whether it is a table.
func (f Format) ForPeople() bool { return f == Table || f == Wide }

// Print wraps tables to the width of a terminal. In a pipe, a line stays whole for grep.
func (f Format) Print(w io.Writer, answer Answer) error {
	if f.ForPeople() {
		return table.Print(w, Width(w), answer.Tables(f == Wide)...)
	}
	return f.Encode(w, answer)
}

// Encode writes YAML if that is the format, and else JSON.
func (f Format) Encode(w io.Writer, answer any) error {
	if f == YAML {
		text, err := yaml.Marshal(answer)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(answer)
}

// Separator goes before each further answer in a stream.
func (f Format) Separator(at time.Time) string {
	switch f {
	case JSON:
		return ""
	case YAML:
		return "---\n"
	}
	return "\n--- " + at.UTC().Format(time.RFC3339) + "\n"
}

// Width returns that of a terminal, and 0 for anything else.
func Width(w io.Writer) (columns int) {
	if file, ok := w.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(columns, 0)
}
