package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// gap is the space between two columns.
	gap = 3
	// narrowest is the least to which a column is narrowed.
	narrowest = 14
)

// columnWidths fits the columns into a total width, as far as they can be. It breaks words only if it must.
func (t Table) columnWidths(total int) []int {
	widths, wholeWords := t.measure()
	narrow(widths, wholeWords, total)
	narrow(widths, slices.Repeat([]int{narrowest}, len(widths)), total)
	return widths
}

// measure returns for each column the width that keeps its cells whole, and the least that keeps its words whole.
func (t Table) measure() (wholeCells, wholeWords []int) {
	for _, row := range t {
		if isProse(row) {
			continue
		}
		for column, cell := range row {
			if column == len(wholeCells) {
				wholeCells = append(wholeCells, 0)
				wholeWords = append(wholeWords, narrowest)
			}
			wholeCells[column] = max(wholeCells[column], utf8.RuneCountInString(cell))
			for word := range strings.FieldsSeq(cell) {
				wholeWords[column] = max(wholeWords[column], utf8.RuneCountInString(word))
			}
		}
	}
	return wholeCells, wholeWords
}

// narrow takes from the widest column again and again, until the columns fit or each is at its minimum.
func narrow(widths, minimums []int, total int) {
	for lineWidth(widths) > total {
		column, ok := widestAbove(widths, minimums)
		if !ok {
			return
		}
		widths[column]--
	}
}

func lineWidth(widths []int) int {
	sum := gap * (len(widths) - 1)
	for _, width := range widths {
		sum += width
	}
	return sum
}

// widestAbove returns the widest of the columns that are wider than their minimum.
func widestAbove(widths, minimums []int) (column int, ok bool) {
	widest := 0
	for i, width := range widths {
		if width > minimums[i] && width > widest {
			column = i
			widest = width
		}
	}
	return column, widest > 0
}

// writeRow writes as many lines as the row's longest cell needs.
func writeRow(text *strings.Builder, row []string, widths []int) {
	unwritten := slices.Clone(row)
	hasText := func(cell string) bool { return cell != "" }
	for slices.ContainsFunc(unwritten, hasText) {
		var line strings.Builder
		for column, cell := range unwritten {
			part, rest := firstLine(cell, widths[column])
			unwritten[column] = rest
			if column == len(row)-1 {
				line.WriteString(part)
			} else {
				fmt.Fprintf(&line, "%-*s", widths[column]+gap, part)
			}
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

// firstLine splits off what fits a width: at a space if possible, or else after punctuation, or else anywhere.
func firstLine(cell string, width int) (line, rest string) {
	if utf8.RuneCountInString(cell) <= width {
		return cell, ""
	}
	runes := []rune(cell)
	space := strings.LastIndexByte(string(runes[:width+1]), ' ')
	if space > 0 {
		return cell[:space], cell[space+1:]
	}
	line = string(runes[:width])
	punctuation := strings.LastIndexAny(line, "/.:-")
	if punctuation > 0 {
		line = line[:punctuation+1]
	}
	return line, cell[len(line):]
}
