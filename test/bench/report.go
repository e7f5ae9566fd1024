package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// subject is a controller under measurement.
type subject string

const (
	stock subject = "stock"
	ours  subject = "ours"
)

// result is what one scenario measured. A list of them is the machine-readable output.
type result struct {
	Scenario   string `json:"scenario"`
	Title      string `json:"title"`
	Nodes      int    `json:"nodes"`
	Kubernetes string `json:"kubernetes"`
	Machine    string `json:"machine"`
	// Resized is true if the size or window was not the one that the targets were set for.
	Resized   bool                 `json:"resized,omitempty"`
	Figures   []figure             `json:"figures"`
	Timelines map[subject]timeline `json:"timelines,omitempty"`
}

// figure is one measure of both subjects. Its target is a ratio, a limit for ours, both or neither.
type figure struct {
	Measure  string              `json:"measure"`
	Unit     string              `json:"unit,omitempty"`
	Values   map[subject]float64 `json:"values"`
	MaxRatio float64             `json:"maxRatio,omitempty"`
	Limit    *float64            `json:"limit,omitempty"`
	// Never has the subjects for which it did not happen at all. Their value is how long we waited.
	Never []subject `json:"never,omitempty"`
}

func (f figure) within(ratio float64) figure {
	f.MaxRatio = ratio
	return f
}

func (f figure) called(circumstance string) figure {
	f.Measure = circumstance + ": " + f.Measure
	return f
}

// timeline gives, in seconds from the first node's deadline, the time at which
// each further equal share of an outage's nodes or pods was reached.
type timeline struct {
	NodesUnknown []float64 `json:"nodesUnknown"`
	PodsNotReady []float64 `json:"podsNotReady"`
}

// add records a subject's value under the figure's measure.
func (r *result) add(f figure, s subject, value float64) {
	i := slices.IndexFunc(r.Figures, func(other figure) bool { return other.Measure == f.Measure })
	if i < 0 {
		f.Values = map[subject]float64{}
		i, r.Figures = len(r.Figures), append(r.Figures, f)
	}
	r.Figures[i].Values[s] = value
}

func (f figure) ratio() (float64, bool) {
	value, measured := f.Values[ours]
	return value / f.Values[stock], measured && f.Values[stock] > 0 && len(f.Never) == 0
}

const (
	met    = "met"
	missed = "MISSED"
	none   = "-"
)

func (f figure) verdict() string {
	value, measured := f.Values[ours]
	ratio, compared := f.ratio()
	switch {
	case f.Limit != nil && measured && value > *f.Limit, f.MaxRatio > 0 && compared && ratio > f.MaxRatio:
		return missed
	case f.Limit != nil && measured, f.MaxRatio > 0 && compared:
		return met
	}
	return none
}

// number keeps three significant digits, and every digit before the point.
func number(value float64) string {
	if value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', min(max(decimals, 0), 4), 64)
}

func (f figure) cells() []string {
	withUnit := func(value float64) string { return strings.TrimSpace(number(value) + " " + f.Unit) }
	cell := func(s subject) string {
		if value, measured := f.Values[s]; slices.Contains(f.Never, s) {
			return "not in " + withUnit(value)
		} else if measured {
			return withUnit(value)
		}
		return none
	}
	ratio := none
	if value, compared := f.ratio(); compared {
		ratio = strconv.FormatFloat(value, 'f', 3, 64)
	}
	var targets []string
	if f.MaxRatio > 0 {
		targets = append(targets, fmt.Sprintf("ratio ≤ %g", f.MaxRatio))
	}
	if f.Limit != nil {
		targets = append(targets, "≤ "+withUnit(*f.Limit))
	}
	target := cmp.Or(strings.Join(targets, ", "), none)
	return []string{f.Measure, cell(stock), cell(ours), ratio, target, f.verdict()}
}

var columns = []string{"Measure", "Stock", "Ours", "Ours / stock", "Target", "Verdict"}

const resizedNote = " (the targets were set for another size or window)"

func (r *result) heading() string {
	if r.Resized {
		return r.Title + resizedNote
	}
	return r.Title
}

// text lays results out for a terminal.
func text(results []result) (string, error) {
	var b strings.Builder
	for _, r := range results {
		rows := "  " + strings.Join(columns, "\t") + "\n"
		for _, f := range r.Figures {
			rows += "  " + strings.Join(f.cells(), "\t") + "\n"
		}
		fmt.Fprintf(&b, "\n%s: %s\n", r.Scenario, r.heading())
		table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
		if _, err := table.Write([]byte(rows)); err != nil {
			return "", err
		}
		if err := table.Flush(); err != nil {
			return "", err
		}
	}
	return b.String(), nil
}

func markdown(results []result) string {
	var b strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	row(append([]string{"Scenario"}, columns...)...)
	row("---", "---", "--:", "--:", "--:", "---", "---")
	var machines []string
	for _, r := range results {
		title := fmt.Sprintf("`%s`: %s", r.Scenario, r.heading())
		for _, f := range r.Figures {
			row(append([]string{title}, f.cells()...)...)
			title = ""
		}
		if !slices.Contains(machines, r.Machine) {
			machines = append(machines, r.Machine)
		}
	}
	fmt.Fprintf(&b, "\nMeasured with `make bench` on: %s.\n", strings.Join(machines, "; "))
	return b.String()
}

func readResults(path string) ([]result, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var results []result
	if err := json.Unmarshal(data, &results); err != nil {
		return nil, fmt.Errorf("%s is not the benchmark's output: %w", path, err)
	}
	return results, nil
}

func writeResults(path string, results []result) error {
	data, err := json.MarshalIndent(results, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
