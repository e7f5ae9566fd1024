package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// hasPowerToTell is false for a machine whose watchdog takes the place of fence devices.
func hasPowerToTell(m records.Machine) bool {
	return m.Watchdog.State == "" || m.Devices > 0 || m.Flaw != ""
}

// withWatchdogs returns the machines whose policy asks for a watchdog.
func (r *Report) withWatchdogs() []records.Machine {
	return slices.DeleteFunc(slices.Clone(r.Machines), func(m records.Machine) bool { return m.Watchdog.State == "" })
}

// addWatchdogSummary adds a line that counts the watchdogs, unless the report is about one node.
func (r *Report) addWatchdogSummary(summary *table.Table) {
	machines := r.withWatchdogs()
	if len(machines) == 0 || r.Pods != nil {
		return
	}
	counts := map[records.WatchdogState]int{}
	flawed := 0
	for _, m := range machines {
		counts[m.Watchdog.State]++
		if m.Watchdog.Flaw != "" {
			flawed++
		}
	}
	summary.Add("Watchdogs:", fmt.Sprintf("%d armed, %d not armed, %d revoked; %d with a flaw",
		counts[records.WatchdogArmed], counts[records.WatchdogNotArmed], counts[records.WatchdogRevoked], flawed))
}

// watchdogTable says who is armed, and who its witnesses are. Those in trouble come first.
func (r *Report) watchdogTable(wide bool) (t table.Table) {
	rank := func(m records.Machine) int {
		inTrouble := m.Watchdog.Flaw != "" || m.Watchdog.State == records.WatchdogRevoked
		return slices.Index([]bool{inTrouble, m.Watchdog.State == records.WatchdogArmed, true}, true)
	}
	machines := r.withWatchdogs()
	slices.SortStableFunc(machines, func(a, b records.Machine) int { return cmp.Compare(rank(a), rank(b)) })
	if len(machines) > 0 {
		t.Add("WATCHDOG", "STATE", "WITNESSES", "WHY")
	}
	for _, m := range machines {
		state := strings.ReplaceAll(string(m.Watchdog.State), "_", " ")
		t.Add(m.Node, state, strings.Join(m.Watchdog.Witnesses, ","), m.Watchdog.Detail)
	}
	return impact.Brief(t, wide)
}
