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
	results = merge(results, published)
	if err := replaceFigures(filepath.Join(docs, pageFile), results); err != nil {
		return err
	}
	return save(filepath.Join(docs, dataFile), results)
}

// merge returns one result for each scenario, in the order of scenarios. A new one replaces a published one.
func merge(fresh, published []result) []result {
	all := slices.Concat(fresh, published)
	slices.SortStableFunc(all, func(a, b result) int { return scenarioIndex(a.Scenario) - scenarioIndex(b.Scenario) })
	return slices.CompactFunc(all, func(a, b result) bool { return a.Scenario == b.Scenario })
}

// replaceFigures rewrites the part of a page that lies between the two markers.
func replaceFigures(pagePath string, results []result) error {
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return fmt.Errorf("%s lacks the markers %q and %q", pagePath, tableStart, tableEnd)
	}
	figures := markdownTable(results)
	if chart(results) != "" {
		figures += fmt.Sprintf("\n![%s](%s)\n", chartTitle, chartFile)
	}
	return os.WriteFile(pagePath, []byte(before+tableStart+figures+tableEnd+after), 0o644)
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
