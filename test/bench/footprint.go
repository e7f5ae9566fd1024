package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

const (
	footprintReadings = 3
	readingInterval   = 700 * time.Millisecond
)

var (
	heapLine      = regexp.MustCompile(`# HeapAlloc = (\d+)`)
	goroutineLine = regexp.MustCompile(`goroutine profile: total (\d+)`)
)

// footprint is what a controller holds on to.
type footprint struct{ heapMiB, goroutines float64 }

// footprint takes the least of a few readings: pools take two collections to
// empty, and a request in flight has goroutines of its own.
func (c *controller) footprint(ctx context.Context) (footprint, error) {
	least := footprint{heapMiB: math.Inf(1), goroutines: math.Inf(1)}
	for range footprintReadings {
		heapBytes, err := c.numberInProfile(ctx, "heap?gc=1&debug=1", heapLine)
		if err != nil {
			return footprint{}, err
		}
		goroutines, err := c.numberInProfile(ctx, "goroutine?debug=1", goroutineLine)
		if err != nil {
			return footprint{}, err
		}
		least.heapMiB = min(least.heapMiB, heapBytes/mebibyte)
		least.goroutines = min(least.goroutines, goroutines)
		if err := sleep(ctx, readingInterval); err != nil {
			return footprint{}, err
		}
	}
	return least, nil
}

func (c *controller) numberInProfile(ctx context.Context, path string, line *regexp.Regexp) (float64, error) {
	profile, err := c.pprof(ctx, path)
	if err != nil {
		return 0, err
	}
	match := line.FindSubmatch(profile)
	if match == nil {
		return 0, fmt.Errorf("profile %s has no line like %q", path, line)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
