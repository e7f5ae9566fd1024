package main

import (
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

const (
	// settleTimeout is generous because client-go's watches in the simulated kubelets back off for up to a minute.
	settleTimeout = 3 * time.Minute
	// A run of thoroughAfter or more fails unless it saw every kind of action.
	thoroughAfter = 8 * time.Minute
)

// rules are what the observer holds the managers to.
var rules = observer.Rules{
	Grace:              6 * time.Second,
	RenewInterval:      time.Second,
	PodEvictionTimeout: 6 * time.Second,
	BudgetWait:         4 * time.Second,
	DegradedWindow:     30 * time.Second,
	EvictionRate:       1,
	UnhealthyShare:     0.55,
	MassSilenceShare:   0.6,
	ChangeLag:          10 * time.Second,
	InFlight:           3 * time.Second,
	Jitter:             1500 * time.Millisecond,
}

// managerFlags give the managers the same rules. With no more than maxNodes, every zone counts as small.
var managerFlags = []string{
	"--node-monitor-period=1s",
	fmt.Sprint("--node-monitor-grace-period=", rules.Grace),
	fmt.Sprint("--pod-eviction-timeout=", rules.PodEvictionTimeout),
	fmt.Sprint("--disruption-budget-wait=", rules.BudgetWait),
	fmt.Sprint("--node-eviction-rate=", rules.EvictionRate),
	fmt.Sprint("--unhealthy-zone-threshold=", rules.UnhealthyShare),
	fmt.Sprint("--large-cluster-size-threshold=", maxNodes),
	fmt.Sprint("--degraded-node-window=", rules.DegradedWindow),
	"--degraded-node-action=evict",
	fmt.Sprint("--mass-silence-threshold=", rules.MassSilenceShare),
	"--mass-silence-hold=1m",
	"--leader-elect-lease-duration=6s",
	"--leader-elect-renew-deadline=4s",
	"--leader-elect-retry-period=500ms",
	"-v=2",
}
