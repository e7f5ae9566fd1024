package reference

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	base "k8s.io/component-base/metrics"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/live"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/metrics"
)

// described takes a descriptor apart, which tells what it holds only as a string.
var described = regexp.MustCompile(`fqName: "(.*?)", help: "\[ALPHA\] (.*?)", .*variableLabels: (\{.*?\})`)

func TestReferenceOfMetrics(t *testing.T) {
	table := Table{{"Metric", "Meaning"}}
	registry := base.NewKubeRegistry()
	register := func(metric base.Registerable) error {
		if err := registry.Register(metric); err != nil {
			return err
		}
		descriptors := make(chan *prometheus.Desc, 1)
		metric.Describe(descriptors)
		parts := described.FindStringSubmatch((<-descriptors).String())
		if parts == nil || !strings.HasSuffix(parts[2], ".") {
			return fmt.Errorf("%s has a descriptor of an unknown form", metric.FQName())
		}
		table.Add(Code(parts[1]+strings.TrimSuffix(parts[3], "{}")), parts[2])
		return nil
	}
	if _, err := metrics.New(register, false); err != nil {
		t.Fatal(err)
	}
	if _, err := live.NewMetrics(register); err != nil {
		t.Fatal(err)
	}
	Keep(t, "metrics.md", "metrics", table.String())
}

func TestReferenceOfAlerts(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, For  string
				Labels      struct{ Severity string }
				Annotations struct{ Summary string }
			}
		}
	}
	readYAML(t, "alerts.yaml", &file)
	table := Table{{"Alert", "Fires", "Means"}}
	for _, rule := range file.Groups[0].Rules {
		name := strings.TrimPrefix(rule.Alert, "NodeLifecycleManager")
		table.Add(Code(name), rule.Labels.Severity+" after "+rule.For, rule.Annotations.Summary)
	}
	Keep(t, "metrics.md", "alerts", table.String())
}
