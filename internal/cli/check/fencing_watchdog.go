package check

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const watchdogCheck = "watchdog"

var watchdogRemedies = map[records.WatchdogFlaw]string{
	records.NoAgent:              "Run node-lifecycle-agent on it, and see that agent's log.",
	records.UnfitWatchdog:        "Mend the device, or name another with the agent's --watchdog.",
	records.NotHardware:          "Load the hardware's own driver, or set fencing.watchdog.accept: Any.",
	records.Undrilled:            "Drain the node and drill it, or set fencing.watchdog.accept: Hardware.",
	records.MiswiredWatchdog:     "Check the firmware's watchdog settings, reboot the node, and drill it.",
	records.TooFewNodes:          "Run node-lifecycle-agent on at least three nodes.",
	records.UnreachableWitnesses: "Open the agents' TCP port between all nodes.",
	records.UnusableRecords:      "Apply manifests/watchdog/rbac.yaml, or set the chart's watchdog.enabled.",
}

// checkWatchdogs repeats what the leader has found, since only it follows the agents' records.
// It finds nothing in a cluster where no policy asks for a watchdog.
func (c *checker) checkWatchdogs(ctx context.Context, x extras) Findings {
	var findings Findings
	if len(x.policiesWhere(func(s *policy.NodeSettings) bool { return s.Watchdog() != nil })) == 0 {
		return nil
	}
	var status *records.Status
	configMap, err := c.client.CoreV1().ConfigMaps(c.home().Namespace).Get(ctx, c.home().StatusName(), metav1.GetOptions{})
	if err == nil {
		status, err = records.ReadStatus(configMap)
	}
	if err != nil {
		findings.add(watchdogCheck, unknown("cannot read the leader's status: %v", err).
			remedy("Check again once the manager runs."))
		return findings
	}
	return judgeWatchdogs(status.Machines)
}

// judgeWatchdogs has one finding for each kind of flaw.
func judgeWatchdogs(machines []records.Machine) Findings {
	flawed := map[records.WatchdogFlaw][]string{}
	details := map[string]string{}
	sound, armed := 0, 0
	for _, m := range machines {
		if m.Watchdog.Flaw != "" {
			flawed[m.Watchdog.Flaw] = append(flawed[m.Watchdog.Flaw], m.Node)
			details[m.Node] = m.Watchdog.Detail
		} else if m.Watchdog.State != "" {
			sound++
		}
		if m.Watchdog.State == records.WatchdogArmed {
			armed++
		}
	}
	var findings Findings
	for _, flaw := range slices.Sorted(maps.Keys(flawed)) {
		nodes := flawed[flaw]
		finding := fail("%s cannot be armed (%s: %s)", some(nodes), nodes[0], details[nodes[0]])
		findings.add(watchdogCheck, finding.remedy("%s", watchdogRemedies[flaw]))
	}
	switch {
	case len(findings) > 0:
	case sound == 0:
		findings.add(watchdogCheck, warn("the leader knows of no node that follows a policy with a watchdog").
			remedy("Correct the policy's nodeSelector."))
	default:
		findings.add(watchdogCheck, pass("all %d nodes can be armed, and %d are", sound, armed))
	}
	return findings
}
