package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

const (
	chartWidth   = 860
	legendHeight = 44
	panelHeight  = 230
	plotLeft     = 60
	plotWidth    = 770
	plotHeight   = 140

	dashed = "6 4"
	solid  = "none"
)

var colours = map[subject]string{stock: "#d55e00", ours: "#0072b2"}

// chart draws one panel for each result that has timelines, as SVG. It returns "" if none has.
func chart(results []result) string {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return len(r.Timelines) == 0 })
	if len(results) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" role="img">
<title>Share of a lost zone's nodes and pods that each controller has marked, over time</title>
<rect width="100%%" height="100%%" fill="white"/>
`, chartWidth, legendHeight+len(results)*panelHeight)
	x := plotLeft
	for _, s := range []subject{ours, stock} {
		for _, line := range []struct{ name, dash string }{{"nodes Unknown", dashed}, {"pods not ready", solid}} {
			drawLine(&b, fmt.Sprintf("M%d 22h28", x), colours[s], line.dash)
			fmt.Fprintf(&b, "<text x=\"%d\" y=\"26\">%s: %s</text>\n", x+34, s, line.name)
			x += plotWidth / 4
		}
	}
	for i, r := range results {
		fmt.Fprintf(&b, "<g transform=\"translate(%d %d)\">\n", plotLeft, legendHeight+i*panelHeight+34)
		drawPanel(&b, r)
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.String()
}

func drawPanel(b *strings.Builder, r result) {
	last := 1.0
	for _, t := range r.Timelines {
		last = slices.Max(slices.Concat([]float64{last}, t.NodesUnknown, t.PodsNotReady))
	}
	step := tickStep(last)
	ticks := math.Ceil(last / step)
	scale := plotWidth / (ticks * step)

	fmt.Fprintf(b, "<text y=\"-14\" font-weight=\"bold\">%s</text>\n", html.EscapeString(r.Title))
	for percent := 0; percent <= 100; percent += 50 {
		y := plotHeight * (100 - percent) / 100
		fmt.Fprintf(b, "<path d=\"M0 %dh%d\" stroke=\"#ddd\"/><text x=\"-8\" y=\"%d\" text-anchor=\"end\">%d%%</text>\n", y, plotWidth, y+4, percent)
	}
	for tick := 0.0; tick <= ticks; tick++ {
		fmt.Fprintf(b, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>\n", tick*step*scale, plotHeight+18, tick*step)
	}
	fmt.Fprintf(b, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\" fill=\"#555\">seconds after the first node's grace period ends</text>\n",
		plotWidth/2, plotHeight+38)
	for _, s := range []subject{stock, ours} {
		if t, measured := r.Timelines[s]; measured {
			drawLine(b, staircase(t.NodesUnknown, scale), colours[s], dashed)
			drawLine(b, staircase(t.PodsNotReady, scale), colours[s], solid)
		}
	}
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
func staircase(times []float64, scale float64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", plotHeight)
	for i, t := range times {
		fmt.Fprintf(&path, "H%.1fV%.1f", t*scale, plotHeight*(1-float64(i+1)/float64(len(times))))
	}
	return path.String()
}

func drawLine(b *strings.Builder, path, colour, dash string) {
	fmt.Fprintf(b, "<path d=%q fill=\"none\" stroke=%q stroke-width=\"2\" stroke-dasharray=%q/>\n", path, colour, dash)
}
