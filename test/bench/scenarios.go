package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	oldVersion  = "1.33.4"
	oldScenario = "healthy-1.33"

	// patience bounds a scenario, apart from its window.
	patience = 30 * time.Minute
)

type scenario struct {
	name  string
	nodes int
	run   func(context.Context, *bench, *result) error
}

var scenarios = []scenario{
	{"in-turn", 60, measureDeathsInTurn},
	{"zone-equal", 300, zoneOutage{
		budget: "both at 100 requests/s", flags: []string{"--kube-api-qps=100", "--kube-api-burst=150"},
		unknownRatio: 0.1, podRatio: 1,
	}.measure},
	{"zone-default", 300, zoneOutage{budget: "each with its default budget", unknownRatio: 0.02, podRatio: 0.125}.measure},
	{"traffic", 900, measureTraffic},
	{"failover", 15, measureFailover},
	{"healthy", 1000, healthyCluster{memoryRatio: 0.15, cpuRatio: 0.75}.measure},
	{oldScenario, 1000, healthyCluster{memoryRatio: 0.15, old: true}.measure},
	{"healthy-large", 5000, healthyCluster{memoryRatio: 0.03, cpuRatio: 0.33, startRatio: 0.05, large: true}.measure},
	{"policies", 5000, measurePolicies},
	{"churn", 10_000, measureChurn},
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
	ctx, cancel := context.WithTimeout(ctx, patience+b.window)
	defer cancel()
	machine, err := describeMachine()
	if err != nil {
		return nil, fmt.Errorf("describing this machine: %w", err)
	}
	r := &result{Scenario: s.name, Nodes: cmp.Or(b.nodes, s.nodes), Machine: machine}
	r.Resized = r.Nodes != s.nodes
	return r, s.run(ctx, b, r)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
