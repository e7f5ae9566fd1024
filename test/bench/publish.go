package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	pageFile  = "performance.md"
	dataFile  = "performance.json"
	chartFile = "zone-outage.svg"

	tableStart = "<!-- figures: written by make bench-docs -->\n"
	tableEnd   = "<!-- end of figures -->"
)

// publish puts a run's results into the docs folder's page, chart and data
// file. Scenarios that the run left out keep their published figures.
func publish(resultsPath, docs string) error {
	results, err := readResults(resultsPath)
	if err != nil {
		return err
	}
	published, err := readResults(filepath.Join(docs, dataFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	results = append(results, published...)
	slices.SortStableFunc(results, func(a, b result) int { return scenarioIndex(a.Scenario) - scenarioIndex(b.Scenario) })
	results = slices.CompactFunc(results, func(a, b result) bool { return a.Scenario == b.Scenario })

	pagePath := filepath.Join(docs, pageFile)
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return fmt.Errorf("%s lacks the markers %q and %q", pagePath, tableStart, tableEnd)
	}
	figures := markdown(results)
	if len(chart(results)) > 0 {
		figures += fmt.Sprintf("\n![Share of a lost zone's nodes and pods that each controller has marked, over time](%s)\n", chartFile)
	}
	return errors.Join(
		os.WriteFile(pagePath, []byte(before+tableStart+figures+tableEnd+after), 0o644),
		save(filepath.Join(docs, dataFile), results))
}

// save writes results to path, and their chart beside it.
func save(path string, results []result) error {
	if svg := chart(results); svg != "" {
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), chartFile), []byte(svg), 0o644); err != nil {
			return err
		}
	}
	return writeResults(path, results)
}
