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
	//nolint:staticcheck // The newer format needs Grafana 12.
	board := dashboard.NewDashboardBuilder("node-lifecycle-manager").
		Uid("node-lifecycle-manager").Tags([]string{"kubernetes"}).
		Time("now-3h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, h := range headlines {
		board.WithPanel(h.builder())
	}
	for _, r := range rows {
		board.WithRow(dashboard.NewRowBuilder(r.title))
		for _, g := range r.graphs {
			board.WithPanel(g.builder().Span(gridWidth / uint32(len(r.graphs))))
		}
	}
	built, err := board.Build()
	if err == nil {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(built)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// headline is one figure that is red unless it has its healthy value.
type headline struct {
	title, about, query string
	healthy             float64
}

func (h headline) builder() *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "red"}, {Color: "green", Value: new(h.healthy)}, {Color: "red", Value: new(h.healthy + 1)}}
	return stat.NewPanelBuilder().Title(h.title).Description(h.about).Datasource(source).
		Span(gridWidth / uint32(len(headlines))).Height(4).GraphMode(common.BigValueGraphModeNone).Orientation(common.VizOrientationAuto).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		WithTarget(target(h.query, 0).Instant())
}

type row struct {
	title  string
	graphs []graph
}

type graph struct {
	title, about, unit string
	lines              []line
}

type line struct{ legend, query string }

func (g graph) builder() *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().Title(g.title).Description(g.about).Datasource(source).Unit(g.unit).Min(0).Height(8).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	for i, l := range g.lines {
		panel.WithTarget(target(l.query, i).LegendFormat(l.legend).Range())
	}
	return panel
}

func target(query string, index int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Expr(shorthand.Replace(query)).RefId(string(rune('A' + index)))
}
