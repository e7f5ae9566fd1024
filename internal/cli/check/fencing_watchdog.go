package check

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const watchdogCheck = "watchdog"

var watchdogRemedies = map[records.WatchdogFlaw]string{
	records.NoAgent:       "Run node-lifecycle-agent on the node. If it runs there, read its log.",
	records.UnfitWatchdog: "Fix the watchdog device, or name another with the agent's --watchdog.",
	records.NotHardware:   "Load the hardware watchdog's driver, or set fencing.watchdog.accept: Any in the policy.",
	records.Undrilled: "Drain the node and run `node-lifecycle-manager drill NODE`, which resets it as a test. " +
		"Or set fencing.watchdog.accept: Hardware in the policy.",
	records.MiswiredWatchdog: "Check the firmware's watchdog settings, reboot the node, " +
		"and test it with `node-lifecycle-manager drill NODE`.",
	records.TooFewNodes:          "Run node-lifecycle-agent on at least three nodes.",
	records.UnreachableWitnesses: "Open the agents' TCP port between all nodes.",
	records.UnusableRecords:      "Apply manifests/watchdog/rbac.yaml, or set the chart's watchdog.enabled.",
}

// checkWatchdogs repeats what the leader has found, since only it follows the agents' records.
// It finds nothing in a cluster where no policy asks for a watchdog.
func (c *checker) checkWatchdogs(x extras) Findings {
	var findings Findings
	if len(x.policiesWhere(func(s *policy.NodeSettings) bool { return s.Watchdog() != nil })) == 0 {
		return nil
	}
	if c.leader == nil {
		findings.add(watchdogCheck, unknown("a policy needs watchdogs, and no running manager reports on them").
			remedy("Check again once the manager runs."))
		return findings
	}
	return judgeWatchdogs(c.leader.Machines)
}

// judgeWatchdogs has a finding for each node whose watchdog cannot be used.
func judgeWatchdogs(machines []records.Machine) Findings {
	var findings Findings
	sound, armed := 0, 0
	for _, m := range machines {
		if flaw := m.Watchdog.Flaw; flaw != "" {
			finding := fail("its watchdog cannot be used: %s", m.Watchdog.Detail).remedy("%s", watchdogRemedies[flaw])
			findings.add(watchdogCheck, finding.on(m.Node))
		} else if m.Watchdog.State != "" {
			sound++
		}
		if m.Watchdog.State == records.WatchdogArmed {
			armed++
		}
	}
	switch {
	case len(findings) > 0:
	case sound == 0:
		findings.add(watchdogCheck, warn("the manager reports no node that follows a policy with a watchdog").
			remedy("Correct the policy's nodeSelector."))
	default:
		findings.add(watchdogCheck,
			pass("usable on all %d nodes, and running on %d; it runs only where stateful pods do", sound, armed))
	}
	return findings
}
