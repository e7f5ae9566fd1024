// Package table lays text out for a terminal, in the style of kubectl.
package table

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
)

const (
	// Nothing fills an empty cell.
	Nothing = "-"
	gap     = 3
	// narrowest is the least to which a column is squeezed.
	narrowest = 14
)

// Table is rows of cells. A row of one cell is prose, and belongs to no column.
type Table [][]string

// Add appends a row. Its text may come from the cluster.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Print writes the tables that are not empty, a blank line apart. Unless width is 0, cells are wrapped to fit it.
func Print(w io.Writer, width int, tables ...Table) error {
	var text strings.Builder
	for _, t := range tables {
		if len(t) > 0 && text.Len() > 0 {
			text.WriteString("\n")
		}
		for _, row := range t {
			for i, cell := range row {
				row[i] = cmp.Or(plain.Text(cell), Nothing)
			}
		}
		widths := t.widths(width)
		for _, row := range t {
			if len(row) == 1 {
				writeRow(&text, row, []int{cmp.Or(width, math.MaxInt)})
			} else {
				writeRow(&text, row, widths)
			}
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// widths takes what is too much from the widest columns. It breaks words only if nothing else is enough.
func (t Table) widths(total int) (widths []int) {
	var least []int
	for _, row := range t {
		for i := 0; i < len(row) && len(row) > 1; i++ {
			if i == len(widths) {
				widths, least = append(widths, 0), append(least, narrowest)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
			for word := range strings.FieldsSeq(row[i]) {
				least[i] = max(least[i], utf8.RuneCountInString(word))
			}
		}
	}
	excess := -total - gap
	for _, width := range widths {
		excess += width + gap
	}
	if total > 0 {
		squeeze(widths, slices.Repeat([]int{narrowest}, len(widths)), squeeze(widths, least, excess))
	}
	return widths
}

// squeeze returns the excess that is left.
func squeeze(widths, least []int, excess int) int {
	for ; excess > 0; excess-- {
		widest := -1
		for i := range widths {
			if widths[i] > least[i] && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return excess
}

func writeRow(text *strings.Builder, row []string, widths []int) {
	for rest := slices.Clone(row); slices.ContainsFunc(rest, func(cell string) bool { return cell != "" }); {
		var line string
		for i := range rest {
			var part string
			if part, rest[i] = firstLine(rest[i], widths[i]); i < len(rest)-1 {
				part = fmt.Sprintf("%-*s", widths[i]+gap, part)
			}
			line += part
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

func firstLine(cell string, width int) (line, rest string) {
	if utf8.RuneCountInString(cell) <= width {
		return cell, ""
	}
	runes := []rune(cell)
	if end := strings.LastIndexByte(string(runes[:width+1]), ' '); end > 0 {
		return cell[:end], cell[end+1:]
	}
	line = string(runes[:width])
	if joint := strings.LastIndexAny(line, "/.:-"); joint > 0 {
		line = line[:joint+1]
	}
	return line, cell[len(line):]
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

// Limit keeps the heading and so many rows, and says how to see the rest.
func (t Table) Limit(rows int, how string) Table {
	if more := len(t) - 1 - rows; more > 0 {
		return append(t[:rows+1:rows+1], []string{fmt.Sprintf("... and %d more; %s", more, how)})
	}
	return t
}
