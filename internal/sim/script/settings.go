package script

import (
	"slices"
	"strings"
	"time"
)

// retryPeriod is the election's default.
const retryPeriod = 2 * time.Second

// set reads NAME=VALUE pairs. Those of the manager are named after its flags.
func set(l *line) act {
	for _, pair := range l.rest("NAME=VALUE") {
		name, value, _ := strings.Cut(pair, "=")
		l.applySetting(name, value)
	}
	return nil
}

func (l *line) applySetting(name, value string) {
	config := &l.script.Config
	settings := &config.Settings
	setters := map[string]func(){
		"node-monitor-period":          func() { settings.MonitorPeriod.Duration = l.period(value) },
		"node-monitor-grace-period":    func() { settings.GracePeriod.Duration = l.period(value) },
		"node-startup-grace-period":    func() { settings.StartupGracePeriod.Duration = l.period(value) },
		"node-eviction-rate":           func() { settings.EvictionRate = l.number(value) },
		"secondary-node-eviction-rate": func() { settings.SecondaryEvictionRate = l.number(value) },
		"large-cluster-size-threshold": func() { settings.LargeClusterSize = l.count(value) },
		"unhealthy-zone-threshold":     func() { settings.UnhealthyZoneThreshold = l.number(value) },
		"taint-eviction":               func() { settings.TaintEviction = choose(l, "value", value, booleanWords) },
		"pod-eviction-timeout":         func() { settings.PodEvictionTimeout.Duration = l.duration(value) },
		"disruption-budget-wait":       func() { settings.DisruptionBudgetWait.Duration = l.duration(value) },
		"mass-silence-threshold":       func() { settings.MassSilenceThreshold = l.number(value) },
		"mass-silence-hold":            func() { settings.MassSilenceHold.Duration = l.period(value) },
		"degraded-node-action":         func() { settings.DegradedNodeAction = l.degradedAction(value) },
		"degraded-node-window":         func() { settings.DegradedNodeWindow.Duration = l.period(value) },
		"built-in-controller":          func() { settings.BuiltInController = choose(l, "value", value, builtInWords) },
		"kube-api-qps":                 func() { config.QPS = l.number(value) },
		"kube-api-burst":               func() { config.Burst = max(1, l.count(value)) },

		"host":             func() { config.Hosts = strings.Split(value, ",") },
		"seed":             func() { config.Seed = uint64(l.count(value)) },
		"renewal-interval": func() { config.RenewalInterval = l.period(value) },
		"worst-latency":    func() { config.WorstLatency = l.duration(value) },
		"replicas": func() {
			l.script.replicas = l.count(value)
			settings.RetryPeriod = retryPeriod
		},
	}
	apply := choose(l, "setting", name, setters)
	if apply != nil {
		apply()
	}
}

var booleanWords = map[string]bool{"true": true, "false": false}

func (l *line) degradedAction(word string) string {
	known := []string{"off", "report", "taint", "evict"}
	if !slices.Contains(known, word) {
		l.fail("unknown action %q; want one of %s", word, strings.Join(known, ", "))
	}
	return word
}

// period reads a duration that is not 0.
func (l *line) period(text string) time.Duration {
	period := l.duration(text)
	if period == 0 {
		l.fail("a period cannot be 0")
	}
	return period
}
