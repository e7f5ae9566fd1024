//go:build ecosystem

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yaml]
scrape_configs:
- job_name: node-lifecycle-manager
  scheme: https
  tls_config: {insecure_skip_verify: true}
  authorization: {credentials: %q}
  static_configs: [{targets: [%q, %q]}]
`

type prometheus struct {
	t       *testing.T
	address string
	began   time.Time
}

// startPrometheus has the shipped alerts fire after two seconds, in place of minutes.
func (c *cluster) startPrometheus(term terminal, first, second portClient) prometheus {
	c.t.Helper()
	p := prometheus{c.t, process.Loopback(c.newPortClient().port), time.Now()}
	term.write("prometheus.yaml", fmt.Sprintf(prometheusConfig, c.cp.TokenFor("prometheus", monitoringGroup),
		process.Loopback(first.port), process.Loopback(second.port)))
	term.run(`sed 's/^    for: .*/    for: 2s/' "$ROOT/manifests/alerts.yaml" >alerts.yaml`)
	const prometheus = "exec prometheus --config.file=prometheus.yaml --storage.tsdb.path=data"
	started, err := process.Start(term.command(prometheus+" --web.listen-address="+p.address), c.t.TempDir())
	must(c.t, err)
	c.adopt(started, nil).awaitLog("Server is ready")
	return p
}

func (p prometheus) get(path string, parameters url.Values) string {
	p.t.Helper()
	response, err := http.Get("http://" + p.address + "/api/v1/" + path + "?" + parameters.Encode())
	must(p.t, err)
	body, err := io.ReadAll(response.Body)
	must(p.t, err)
	must(p.t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		p.t.Fatalf("%s %v: %s", path, parameters, body)
	}
	return string(body)
}

// series returns what a query gives since the start, as Grafana would ask it, less the series that hold no number.
func (p prometheus) series(query string) model.Matrix {
	p.t.Helper()
	answer := decoded[struct{ Data struct{ Result model.Matrix } }](p.t, p.get("query_range", url.Values{
		"query": {strings.ReplaceAll(query, "$__rate_interval", "10s")}, "step": {"1s"},
		"start": {p.began.Format(time.RFC3339Nano)}, "end": {time.Now().Format(time.RFC3339Nano)},
	}))
	return slices.DeleteFunc(answer.Data.Result, func(series *model.SampleStream) bool {
		return !slices.ContainsFunc(series.Values, func(sample model.SamplePair) bool { return sample.Value >= 0 })
	})
}

func (p prometheus) await(query string) {
	p.t.Helper()
	eventually(p.t, query+" has data", func() bool { return len(p.series(query)) > 0 })
}

func (p prometheus) awaitAlerts(names ...string) {
	p.t.Helper()
	for _, name := range names {
		p.await(fmt.Sprintf(`ALERTS{alertstate="firing", alertname="NodeLifecycleManager%s"}`, name))
	}
}

func TestEcosystemPrometheusShowsAnOutageOnEveryPanelAndAlerts(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	m.setPolicy("metal", "fencing: {}", m.kubelets...)
	rack := m.addNodes("b", 4)
	m.addPodEach(1, rack...)
	term, leaderPort, standbyPort := m.newTerminal(), m.newPortClient(), m.newPortClient()
	leader, standby := m.start(leaderPort.flag()), m.startStandby(standbyPort.flag(), m.flag())
	p := m.startPrometheus(term, leaderPort, standbyPort)
	p.await("count(count_over_time(node_lifecycle_manager_leading[1m]) > 2) == 2")
	began := p.began
	p.began = time.Now()
	p.await("absent(ALERTS)")
	p.began = began

	m.cut(m.kubelets[0])
	silence(rack[0])
	m.pods.ever("b-0", objects.Terminating)
	m.succeed("pause", "--for=1h", "--reason=a test")
	silence(rack[1:3]...)
	p.awaitAlerts("ZoneUnhealthy", "EvictionsHeld", "PodsStuckTerminating", "NodeFenced")

	type panel struct {
		Title, Type string
		Targets     []struct{ Expr string }
	}
	panels := decoded[struct{ Panels []panel }](t, term.run(`cat "$ROOT/manifests/dashboard.json"`)).Panels
	if panels = slices.DeleteFunc(panels, func(p panel) bool { return p.Type == "row" }); len(panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	for _, panel := range panels {
		if len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			series := p.series(target.Expr)
			if len(series) == 0 || strings.Contains(string(series[0].Metric["zone"]), "\x00") {
				t.Errorf("%s: %s gives %v", panel.Title, target.Expr, series)
			}
		}
	}

	standby.terminate()
	leader.terminate()
	p.awaitAlerts("ReplicaDown")
	p.began = time.Now()
	p.awaitAlerts("NoLeader")
	type rule struct{ Name, Health, LastError string }
	for _, rule := range decoded[struct {
		Data struct{ Groups []struct{ Rules []rule } }
	}](t, p.get("rules", nil)).Data.Groups[0].Rules {
		expectEqual(t, "the health of "+rule.Name+" "+rule.LastError, "ok", rule.Health)
	}
}
