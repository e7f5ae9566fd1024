// Package table lays text out for a terminal, in the style of kubectl.
//
// Each column is as wide as its widest cell. If that is too wide for the terminal, the widest columns are narrowed and
// their cells wrap onto further lines, which text/tabwriter cannot do. Every cell is escaped, since its text may come
// from the cluster.
package table

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

// Nothing fills an empty cell.
const Nothing = "-"

// Table is rows of cells. A row of one cell is prose, and belongs to no column.
type Table [][]string

func isProse(row []string) bool { return len(row) == 1 }

// Add appends a row. Its text may come from the cluster.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Limit keeps the heading and so many rows. If there are more, it adds a line that ends with how to see them.
func (t Table) Limit(rows int, how string) Table {
	kept := 1 + rows
	if len(t) <= kept {
		return t
	}
	limited := slices.Clone(t[:kept])
	limited.Add(fmt.Sprintf("... and %d more; %s", len(t)-kept, how))
	return limited
}

// Print writes the tables that are not empty, a blank line apart. Unless width is 0, cells are wrapped to fit it.
func Print(w io.Writer, width int, tables ...Table) error {
	if width == 0 {
		width = math.MaxInt
	}
	var text strings.Builder
	for _, t := range tables {
		if len(t) > 0 && text.Len() > 0 {
			text.WriteString("\n")
		}
		t.escaped().write(&text, width)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// escaped returns a copy whose cells are safe to print and not empty.
func (t Table) escaped() Table {
	var escaped Table
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain.Text(cell)
			if cell == "" {
				cells[i] = Nothing
			}
		}
		escaped.Add(cells...)
	}
	return escaped
}

func (t Table) write(text *strings.Builder, width int) {
	widths := t.columnWidths(width)
	for _, row := range t {
		switch {
		case isCommand(row):
			writeRow(text, row, []int{math.MaxInt})
		case isProse(row):
			writeRow(text, row, []int{width})
		default:
			writeRow(text, row, widths)
		}
	}
}

// Count returns "1 pod" or "2 pods".
func Count(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// Some names the first few of a list that may be as long as the cluster is large.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
