package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

const emptyCell = "-"

var columns = []string{"Measure", "Stock", "Ours", "Ours / stock", "Target", "Verdict"}

// cells returns a figure's text for each of the columns.
func (f figure) cells() []string {
	return []string{
		f.Measure,
		f.valueCell(stock),
		f.valueCell(ours),
		f.ratioCell(),
		f.targetCell(),
		string(f.verdict()),
	}
}

func (f figure) valueCell(s subject) string {
	value, measured := f.Values[s]
	if !measured {
		return emptyCell
	}
	if slices.Contains(f.Never, s) {
		return "not in " + f.withUnit(value)
	}
	return f.withUnit(value)
}

func (f figure) ratioCell() string {
	ratio, compared := f.ratio()
	if !compared {
		return emptyCell
	}
	return strconv.FormatFloat(ratio, 'f', 3, 64)
}

func (f figure) targetCell() string {
	var targets []string
	if f.MaxRatio > 0 {
		targets = append(targets, fmt.Sprintf("ratio ≤ %g", f.MaxRatio))
	}
	if f.Limit != nil {
		targets = append(targets, "≤ "+f.withUnit(*f.Limit))
	}
	if len(targets) == 0 {
		return emptyCell
	}
	return strings.Join(targets, ", ")
}

func (f figure) withUnit(value float64) string {
	return strings.TrimSpace(formatNumber(value) + " " + f.Unit)
}

// formatNumber keeps three significant digits, every digit before the point, and at most four after it.
func formatNumber(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	magnitude := int(math.Floor(math.Log10(math.Abs(value))))
	decimals := min(max(2-magnitude, 0), 4)
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func (r *result) heading() string {
	if r.Resized {
		return r.Title + " (the targets were set for another size or window)"
	}
	return r.Title
}

// terminalTables lays out a table for each result.
func terminalTables(results []result) string {
	var text strings.Builder
	for _, r := range results {
		fmt.Fprintf(&text, "\n%s: %s\n", r.Scenario, r.heading())
		// Writes to a strings.Builder cannot fail.
		table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
		_, _ = fmt.Fprintf(table, "  %s\n", strings.Join(columns, "\t"))
		for _, f := range r.Figures {
			_, _ = fmt.Fprintf(table, "  %s\n", strings.Join(f.cells(), "\t"))
		}
		_ = table.Flush()
	}
	return text.String()
}

// markdownTable lays out all results in one table, and names the machines that measured them.
func markdownTable(results []result) string {
	var text strings.Builder
	text.WriteString("| Measure | Built-in | Ours | Target |\n|---|--:|--:|---|\n")
	var machines []string
	for _, r := range results {
		fmt.Fprintf(&text, "| **`%s`: %s** |\n", r.Scenario, r.heading())
		for _, f := range r.Figures {
			target := f.targetCell()
			if f.verdict() == missed {
				target += ", missed"
			}
			cells := []string{f.Measure, f.valueCell(stock), f.valueCell(ours), target}
			for _, cell := range cells {
				text.WriteString("|")
				if cell != emptyCell {
					text.WriteString(cell)
				}
			}
			text.WriteString("|\n")
		}
		if !slices.Contains(machines, r.Machine) {
			machines = append(machines, r.Machine)
		}
	}
	fmt.Fprintf(&text, "\nMeasured with `make bench` on: %s.\n", strings.Join(machines, "; "))
	return text.String()
}
