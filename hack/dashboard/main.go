// Command dashboard prints the Grafana dashboard, manifests/dashboard.json.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const gridWidth = 24

var (
	source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
	// shorthand keeps the queries in panels.go short. The job is the one that the alerts expect.
	shorthand = strings.NewReplacer("nlm_", "node_lifecycle_manager_", "{}", `{job="node-lifecycle-manager"}`)
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	//nolint:staticcheck // The newer format needs Grafana 12.
	board := dashboard.NewDashboardBuilder("node-lifecycle-manager").
		Uid("node-lifecycle-manager").
		Tags([]string{"kubernetes"}).
		Time("now-3h", "now").
		Refresh("30s").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, h := range headlines {
		board.WithPanel(h.panel().Span(widthOfOneIn(len(headlines))))
	}
	for _, r := range rows {
		board.WithRow(dashboard.NewRowBuilder(r.title))
		for _, g := range r.graphs {
			board.WithPanel(g.panel().Span(widthOfOneIn(len(r.graphs))))
		}
	}
	built, err := board.Build()
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(built)
}

// widthOfOneIn shares the grid's width among the panels of a row.
func widthOfOneIn(panels int) uint32 { return gridWidth / uint32(panels) }

// headline is one figure that is red unless it has its healthy value.
type headline struct {
	title, about, query string
	healthy             float64
}

func (h headline) panel() *stat.PanelBuilder {
	colours := dashboard.NewThresholdsConfigBuilder().
		Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{
			{Color: "red"},
			{Color: "green", Value: new(h.healthy)},
			{Color: "red", Value: new(h.healthy + 1)},
		})
	return stat.NewPanelBuilder().
		Title(h.title).
		Description(h.about).
		Datasource(source).
		Height(4).
		GraphMode(common.BigValueGraphModeNone).
		Orientation(common.VizOrientationAuto).
		Thresholds(colours).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		WithTarget(target(h.query, 0).Instant())
}

// row is a heading with graphs side by side below it.
type row struct {
	title  string
	graphs []graph
}

// graph shows some lines over time.
type graph struct {
	title, about, unit string
	lines              []line
}

// line is one query of a graph. Grafana draws a line for each series that it returns.
type line struct{ legend, query string }

func (g graph) panel() *timeseries.PanelBuilder {
	tooltip := common.NewVizTooltipOptionsBuilder().
		Mode(common.TooltipDisplayModeMulti).
		Sort(common.SortOrderDescending)
	legend := common.NewVizLegendOptionsBuilder().
		ShowLegend(true).
		DisplayMode(common.LegendDisplayModeList).
		Placement(common.LegendPlacementBottom)
	panel := timeseries.NewPanelBuilder().
		Title(g.title).
		Description(g.about).
		Datasource(source).
		Unit(g.unit).
		Min(0).
		Height(8).
		Tooltip(tooltip).
		Legend(legend)
	for i, l := range g.lines {
		panel.WithTarget(target(l.query, i).LegendFormat(l.legend).Range())
	}
	return panel
}

// target is a panel's query at an index. Grafana names them A, B and so on.
func target(query string, index int) *prometheus.DataqueryBuilder {
	name := string(rune('A' + index))
	return prometheus.NewDataqueryBuilder().Expr(shorthand.Replace(query)).RefId(name)
}
