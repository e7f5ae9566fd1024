// Package output prints a command's answer in the format that was asked for.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/table"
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

// Print wraps tables to the width of a terminal. In a pipe, a line stays whole for grep.
func (f Format) Print(w io.Writer, answer Answer) error {
	switch f {
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(answer)
	case YAML:
		text, err := yaml.Marshal(answer)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	return table.Print(w, width(w), answer.Tables(f == Wide)...)
}

func width(w io.Writer) (columns int) {
	if file, ok := w.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(columns, 0)
}
