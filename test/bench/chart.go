package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

const chartTitle = "Share of a lost zone's nodes and pods that each controller has marked, over time"

// The layout, in pixels. A legend lies above a column of panels, and each panel holds one plot.
const (
	chartWidth   = 860
	legendHeight = 44
	panelHeight  = 230
	plotLeft     = 60
	plotTop      = 34
	plotWidth    = 770
	plotHeight   = 140
)

// The dash patterns of the two kinds of line.
const (
	nodesDashes = "6 4"
	podsDashes  = "none"
)

var colours = map[subject]string{stock: "#d55e00", ours: "#0072b2"}

// drawing is the text of an SVG image.
type drawing struct{ strings.Builder }

// writeLine adds a line of SVG.
func (d *drawing) writeLine(format string, args ...any) {
	d.WriteString(fmt.Sprintf(format, args...) + "\n")
}

// chart draws one panel for each result that has timelines, as SVG. It returns "" if none has.
func chart(results []result) string {
	var panels []result
	for _, r := range results {
		if len(r.Timelines) > 0 {
			panels = append(panels, r)
		}
	}
	if len(panels) == 0 {
		return ""
	}
	var d drawing
	const attributes = `font-family="sans-serif" font-size="13" role="img"`
	height := legendHeight + len(panels)*panelHeight
	d.writeLine(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" %s>`, chartWidth, height, attributes)
	d.writeLine(`<title>%s</title>`, chartTitle)
	d.writeLine(`<rect width="100%%" height="100%%" fill="white"/>`)
	d.drawLegend()
	for i, r := range panels {
		d.writeLine(`<g transform="translate(%d %d)">`, plotLeft, legendHeight+i*panelHeight+plotTop)
		d.drawPanel(r)
		d.writeLine(`</g>`)
	}
	d.writeLine(`</svg>`)
	return d.String()
}

func (d *drawing) drawLegend() {
	const entryWidth = plotWidth / 4
	for i, s := range []subject{ours, stock} {
		x := plotLeft + 2*i*entryWidth
		d.drawLegendEntry(x, s, "nodes Unknown", nodesDashes)
		d.drawLegendEntry(x+entryWidth, s, "pods not ready", podsDashes)
	}
}

func (d *drawing) drawLegendEntry(x int, s subject, label, dashes string) {
	d.drawPath(fmt.Sprintf("M%d 22h28", x), s, dashes)
	d.writeLine(`<text x="%d" y="26">%s: %s</text>`, x+34, s, label)
}

func (d *drawing) drawPanel(r result) {
	d.writeLine(`<text y="-14" font-weight="bold">%s</text>`, html.EscapeString(r.Title))
	d.drawShareAxis()
	pixelsPerSecond := d.drawTimeAxis(lastSecond(r))
	for _, s := range []subject{stock, ours} {
		if t, measured := r.Timelines[s]; measured {
			d.drawPath(staircase(t.NodesUnknown, pixelsPerSecond), s, nodesDashes)
			d.drawPath(staircase(t.PodsNotReady, pixelsPerSecond), s, podsDashes)
		}
	}
}

func (d *drawing) drawShareAxis() {
	for percent := 0; percent <= 100; percent += 50 {
		y := plotHeight * (100 - percent) / 100
		gridLine := fmt.Sprintf(`<path d="M0 %dh%d" stroke="#ddd"/>`, y, plotWidth)
		d.writeLine(`%s<text x="-8" y="%d" text-anchor="end">%d%%</text>`, gridLine, y+4, percent)
	}
}

// drawTimeAxis draws an axis that reaches at least to the last second, and returns its pixels for each second.
func (d *drawing) drawTimeAxis(last float64) float64 {
	step := tickStep(last)
	end := math.Ceil(last/step) * step
	pixelsPerSecond := plotWidth / end
	for second := 0.0; second <= end; second += step {
		x := second * pixelsPerSecond
		d.writeLine(`<text x="%.1f" y="%d" text-anchor="middle">%g</text>`, x, plotHeight+18, second)
	}
	const label = "seconds after the first node's grace period ends"
	d.writeLine(`<text x="%d" y="%d" text-anchor="middle" fill="#555">%s</text>`, plotWidth/2, plotHeight+38, label)
	return pixelsPerSecond
}

func (d *drawing) drawPath(path string, s subject, dashes string) {
	d.writeLine(`<path d=%q fill="none" stroke=%q stroke-width="2" stroke-dasharray=%q/>`, path, colours[s], dashes)
}

// lastSecond returns the end of a result's longest timeline, and at least 1.
func lastSecond(r result) float64 {
	last := 1.0
	for _, t := range r.Timelines {
		for _, second := range slices.Concat(t.NodesUnknown, t.PodsNotReady) {
			last = max(last, second)
		}
	}
	return last
}

// tickStep returns the least of 1, 2, 5, 10, 20... that covers the range in ten steps.
func tickStep(last float64) float64 {
	for decade := 1.0; ; decade *= 10 {
		for _, factor := range []float64{1, 2, 5} {
			if 10*decade*factor >= last {
				return decade * factor
			}
		}
	}
}

// staircase is the path of a share that rises by an equal step at each of the times.
func staircase(times []float64, pixelsPerSecond float64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", plotHeight)
	for i, t := range times {
		share := float64(i+1) / float64(len(times))
		fmt.Fprintf(&path, "H%.1fV%.1f", t*pixelsPerSecond, plotHeight*(1-share))
	}
	return path.String()
}
