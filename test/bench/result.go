package main

import (
	"encoding/json"
	"fmt"
	"os"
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

// timeline gives, in seconds from the first node's deadline, the time at which
// each further equal share of an outage's nodes or pods was reached.
type timeline struct {
	NodesUnknown []float64 `json:"nodesUnknown"`
	PodsNotReady []float64 `json:"podsNotReady"`
}

// add records a subject's value under the figure's measure.
func (r *result) add(f figure, s subject, value float64) {
	r.row(f).Values[s] = value
}

// addNever records that what a figure measures did not happen within the time that we waited.
func (r *result) addNever(f figure, s subject, waited float64) {
	row := r.row(f)
	row.Values[s] = waited
	row.Never = append(row.Never, s)
}

// row returns the result's figure of the same measure, which it adds if there is none.
func (r *result) row(f figure) *figure {
	for i := range r.Figures {
		if r.Figures[i].Measure == f.Measure {
			return &r.Figures[i]
		}
	}
	f.Values = map[subject]float64{}
	r.Figures = append(r.Figures, f)
	return &r.Figures[len(r.Figures)-1]
}

// missedTargets returns an error for each. A resized run misses none, since the targets were not set for it.
func (r *result) missedTargets() []error {
	if r.Resized {
		return nil
	}
	var misses []error
	for _, f := range r.Figures {
		if f.verdict() == missed {
			misses = append(misses, fmt.Errorf("%s missed its target: %s", r.Scenario, f.Measure))
		}
	}
	return misses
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

// withinRatio returns the figure with a target for ours divided by stock.
func (f figure) withinRatio(ratio float64) figure {
	f.MaxRatio = ratio
	return f
}

// atMost returns the figure with a limit for ours.
func (f figure) atMost(limit float64) figure {
	f.Limit = &limit
	return f
}

// under returns a figure of its own for the same measure in another circumstance.
func (f figure) under(circumstance string) figure {
	f.Measure = circumstance + ": " + f.Measure
	return f
}

// ratio returns ours divided by stock, if both have a value that can be compared.
func (f figure) ratio() (float64, bool) {
	value, measured := f.Values[ours]
	if !measured || f.Values[stock] <= 0 || len(f.Never) > 0 {
		return 0, false
	}
	return value / f.Values[stock], true
}

// verdict says how a figure stands against its targets.
type verdict string

const (
	met      verdict = "met"
	missed   verdict = "MISSED"
	unjudged verdict = emptyCell
)

func (f figure) verdict() verdict {
	value, measured := f.Values[ours]
	ratio, compared := f.ratio()
	limitApplies := measured && f.Limit != nil
	ratioApplies := compared && f.MaxRatio > 0
	switch {
	case limitApplies && value > *f.Limit:
		return missed
	case ratioApplies && ratio > f.MaxRatio:
		return missed
	case limitApplies || ratioApplies:
		return met
	default:
		return unjudged
	}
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
