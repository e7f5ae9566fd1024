// Package output prints a command's answer in the format that was asked for.
package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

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

// Formats lists the formats.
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

// ForPeople reports whether the format is a table.
func (f Format) ForPeople() bool { return f == Table || f == Wide }

// Print wraps tables to the width of a terminal. In a pipe, a line stays whole for grep.
func (f Format) Print(w io.Writer, answer Answer) error {
	if f.ForPeople() {
		return table.Print(w, Width(w), answer.Tables(f == Wide)...)
	}
	return f.Encode(w, answer)
}

// PrintToFit is Print for an answer that people read as a whole. Unless it is wide, it is wrapped in a pipe too.
func (f Format) PrintToFit(w io.Writer, answer Answer) error {
	if f != Table {
		return f.Print(w, answer)
	}
	return table.Print(w, cmp.Or(Width(w), table.Width), answer.Tables(false)...)
}

// Encode writes YAML if that is the format, and else JSON.
func (f Format) Encode(w io.Writer, answer any) error {
	text, err := marshalJSON(answer)
	if err != nil {
		return err
	}
	if f == YAML {
		text, err = yaml.JSONToYAML(text)
		if err != nil {
			return err
		}
	}
	_, err = w.Write(text)
	return err
}

// rawInJSONOnly matches the characters that JSON may carry as they are, but that YAML refuses or takes for a line
// break. Terminals obey some of them too. They can occur only inside strings.
var rawInJSONOnly = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// marshalJSON returns indented JSON that is also valid YAML with the same content.
func marshalJSON(answer any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(answer); err != nil {
		return nil, err
	}
	return rawInJSONOnly.ReplaceAllFunc(text.Bytes(), func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	}), nil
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

// Width returns the columns of a terminal, and 0 for any other writer.
func Width(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return columns
}
