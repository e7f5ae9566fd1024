package script

import (
	"strings"
	"time"
)

// retryPeriod is the election's default.
const retryPeriod = 2 * time.Second

// set reads NAME=VALUE pairs. Those of the manager are named after its flags.
func set(l *line) act {
	script, config := l.script, &l.script.Config
	s := &config.Settings
	duration := func(to *time.Duration) func(string) { return func(text string) { *to = l.duration(text) } }
	period := func(to *time.Duration) func(string) {
		return func(text string) {
			if *to = l.duration(text); *to == 0 {
				l.fail("a period cannot be 0")
			}
		}
	}
	number := func(to *float64) func(string) { return func(text string) { *to = l.number(text) } }
	setters := map[string]func(string){
		"node-monitor-period":          period(&s.MonitorPeriod.Duration),
		"node-monitor-grace-period":    period(&s.GracePeriod.Duration),
		"node-startup-grace-period":    period(&s.StartupGracePeriod.Duration),
		"node-eviction-rate":           number(&s.EvictionRate),
		"secondary-node-eviction-rate": number(&s.SecondaryEvictionRate),
		"large-cluster-size-threshold": func(text string) { s.LargeClusterSize = l.count(text) },
		"unhealthy-zone-threshold":     number(&s.UnhealthyZoneThreshold),
		"pod-eviction-timeout":         duration(&s.PodEvictionTimeout.Duration),
		"disruption-budget-wait":       duration(&s.DisruptionBudgetWait.Duration),
		"mass-silence-threshold":       number(&s.MassSilenceThreshold),
		"mass-silence-hold":            period(&s.MassSilenceHold.Duration),
		"degraded-node-window":         period(&s.DegradedNodeWindow.Duration),
		"kube-api-qps":                 number(&config.QPS),
		"kube-api-burst":               func(text string) { config.Burst = max(1, l.count(text)) },
		"taint-eviction": func(text string) {
			s.TaintEviction = choose(l, "value", text, map[string]bool{"true": true, "false": false})
		},
		"degraded-node-action": func(text string) {
			choose(l, "action", text, map[string]struct{}{"off": {}, "report": {}, "taint": {}, "evict": {}})
			s.DegradedNodeAction = text
		},

		"host":             func(text string) { s.Host = text },
		"seed":             func(text string) { config.Seed = uint64(l.count(text)) },
		"renewal-interval": period(&config.RenewalInterval),
		"worst-latency":    duration(&config.WorstLatency),
		"replicas":         func(text string) { script.replicas, s.RetryPeriod = l.count(text), retryPeriod },
	}
	for first := true; l.err == nil && (first || len(l.words) > 0); first = false {
		name, value, _ := strings.Cut(l.next("NAME=VALUE"), "=")
		if setter := choose(l, "setting", name, setters); setter != nil {
			setter(value)
		}
	}
	return nil
}
