package status

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// wideTables have a row for each zone, policy, node and setting.
func (r *Report) wideTables() []table.Table {
	return []table.Table{
		r.nodeTable(), r.machineTable(), r.watchdogTable(), r.zoneTable(), r.policyTable(), r.settingTable(),
	}
}

func (r *Report) nodeTable() table.Table {
	if len(r.Nodes) == 0 {
		return nil
	}
	t := table.Table{{"NODE", "ZONE", "READY", "PROBLEM", "THE MANAGER WILL", "ON HOLD", "FAILING REQUEST"}}
	for _, n := range r.Nodes {
		t.Add(n.Name, n.Zone, n.Ready, r.symptoms(n), r.describeNext(n), r.describeHold(n.Held), n.Failure)
	}
	if r.OmittedNodes > 0 {
		t.Add(fmt.Sprintf("... and %d more", r.OmittedNodes))
	}
	return t
}

func (r *Report) machineTable() table.Table {
	var t table.Table
	for _, m := range r.Machines {
		if m.Next == "" && !usesDevices(m) {
			continue
		}
		if len(t) == 0 {
			t.Add("MACHINE", "POWER", "THE MANAGER WILL", "ON HOLD, OR SO FAR")
		}
		t.Add(m.Node, describePower(m), r.describeStep(m.Next, m.NextAt), cmp.Or(r.describeHold(m.Held), m.Why))
	}
	return t
}

func (r *Report) watchdogTable() table.Table {
	machines := r.withWatchdogs()
	if len(machines) == 0 {
		return nil
	}
	t := table.Table{{"WATCHDOG", "STATE", "WITNESSES", "WHY"}}
	for _, m := range machines {
		t.Add(m.Node, watchdogStates[m.Watchdog.State], strings.Join(m.Watchdog.Witnesses, ","), m.Watchdog.Detail)
	}
	return t
}

func (r *Report) zoneTable() table.Table {
	if len(r.Zones) == 0 {
		return nil
	}
	t := table.Table{{"ZONE", "STATE", "NODES", "UNHEALTHY", "RATE"}}
	for _, z := range r.Zones {
		t.Add(z.Name, string(z.State), strconv.Itoa(z.Nodes), strconv.Itoa(z.Unhealthy), fmt.Sprintf("%g/s", z.Rate))
	}
	return t
}

func (r *Report) policyTable() table.Table {
	if len(r.Policies) == 0 {
		return nil
	}
	t := table.Table{{"POLICY", "PRIORITY", "NODES", "SELECTOR"}}
	for _, p := range r.Policies {
		t.Add(p.Name, fmt.Sprint(p.Spec.Priority), strconv.Itoa(p.Nodes), p.Spec.Selection())
	}
	return t
}

func (r *Report) settingTable() table.Table {
	if len(r.NodeSettings) == 0 {
		return nil
	}
	t := table.Table{{"SETTING", "VALUE", "FROM"}}
	t.Add("policy", r.Nodes[0].Policy, "")
	for _, s := range r.NodeSettings {
		t.Add(s.Name, s.Value, s.Origin)
	}
	return t
}

// addSettingsSummary adds the leader's flags.
func (r *Report) addSettingsSummary(summary *table.Table) {
	s := r.Settings
	summary.Add("Grace period:", fmt.Sprintf("%v; for a new node, %v", s.GracePeriod.Duration, s.StartupGracePeriod.Duration))
	summary.Add("Degraded nodes:", fmt.Sprintf("%s, judged over %v", s.DegradedNodeAction, s.DegradedNodeWindow.Duration))
	summary.Add("Taint rate:", fmt.Sprintf("%g nodes/s in a zone; once %.4g%% of it is unhealthy, %g/s, or 0 up to %d nodes",
		s.EvictionRate, 100*s.UnhealthyZoneThreshold, s.SecondaryEvictionRate, s.LargeClusterSize))

	eviction := "left to kube-controller-manager"
	if s.TaintEviction {
		eviction = fmt.Sprintf("after %v by default; waits %v for a PodDisruptionBudget",
			s.PodEvictionTimeout.Duration, s.DisruptionBudgetWait.Duration)
	}
	summary.Add("Eviction:", eviction)

	massSilence := "off"
	if s.MassSilenceThreshold > 0 {
		massSilence = fmt.Sprintf("a hold of up to %v, from %.4g%% of all nodes",
			s.MassSilenceHold.Duration, 100*s.MassSilenceThreshold)
	}
	summary.Add("Mass silence:", massSilence)
}
