package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	oldVersion  = "1.33.4"
	oldScenario = "healthy-1.33"

	// scenarioTimeout bounds a scenario, apart from its window.
	scenarioTimeout = 30 * time.Minute
)

type scenario struct {
	name string
	// nodes is the size for which the scenario's targets were set.
	nodes   int
	measure func(context.Context, *bench, *result) error
}

// scenarios are in the order of the published table.
var scenarios = []scenario{
	{name: "in-turn", nodes: 60, measure: measureDeathsInTurn},
	{name: "zone-equal", nodes: 300, measure: zoneOutage{
		rateLimits:   "both at 100 requests/s",
		flags:        []string{"--kube-api-qps=100", "--kube-api-burst=150"},
		unknownRatio: 0.1,
		podRatio:     1,
	}.measure},
	{name: "zone-default", nodes: 300, measure: zoneOutage{
		rateLimits:   "each with its default rate limit",
		unknownRatio: 0.02,
		podRatio:     0.125,
	}.measure},
	{name: "traffic", nodes: 900, measure: measureTraffic},
	{name: "failover", nodes: 15, measure: measureFailover},
	{name: "watchdog", nodes: 15, measure: measureWatchdog},
	{name: "watchdog-zone", nodes: 300, measure: measureWatchdogZone},
	{name: "watchdog-agents", nodes: 1000, measure: measureAgents},
	{name: "heartbeats", nodes: 5000, measure: measureHeartbeats},
	{name: "healthy", nodes: 1000, measure: healthyCluster{memoryRatio: 0.15, cpuRatio: 0.75}.measure},
	{name: oldScenario, nodes: 1000, measure: healthyCluster{memoryRatio: 0.15, old: true}.measure},
	{name: "healthy-large", nodes: 5000, measure: healthyCluster{
		memoryRatio: 0.03,
		cpuRatio:    0.33,
		startRatio:  0.05,
		large:       true,
	}.measure},
	{name: "policies", nodes: 5000, measure: measurePolicies},
	{name: "churn", nodes: 10_000, measure: measureChurn},
}

func scenarioNames() []string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func scenarioIndex(name string) int { return slices.Index(scenarioNames(), name) }

func (b *bench) measure(ctx context.Context, s scenario) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout+b.window)
	defer cancel()
	machine, err := describeMachine()
	if err != nil {
		return nil, fmt.Errorf("describing this machine: %w", err)
	}
	r := &result{Scenario: s.name, Nodes: s.nodes, Machine: machine}
	if b.nodes != 0 && b.nodes != s.nodes {
		r.Nodes = b.nodes
		r.Resized = true
	}
	return r, s.measure(ctx, b, r)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
