package plan

import (
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Step is what comes next for a node, as a stable code in the status.
type Step string

// The steps, with their words. %s stands for an Intent's About.
var (
	MarkUnknown          = step("mark_unknown", "mark Unknown")
	AddTaint             = step("add_taint", "add the NoExecute taint")
	AwaitTaintTurn       = step("await_taint_turn", "add the NoExecute taint in its turn")
	ListPods             = step("list_pods", "list its pods")
	MarkPods             = step("mark_pods", "mark pods not ready")
	Evict                = step("evict", "evict the first of %s")
	LeaveEviction        = step("leave_eviction", "leave %s to kube-controller-manager")
	BuiltInEvicts        = step("built_in_evicts", "kube-controller-manager evicts the first of %s")
	Drain                = step("drain", "drain one pod")
	AwaitDrainTurn       = step("await_drain_turn", "drain one pod once %s is done")
	ApplyRule            = step("apply_rule", "apply a condition rule, if the condition lasts")
	AddUnhealthyTaint    = step("add_unhealthy_taint", "add the unhealthy taint")
	StayUnhealthy        = step("stay_unhealthy", "stay tainted until its conditions are healthy")
	RemoveUnhealthyTaint = step("remove_unhealthy_taint", "remove the unhealthy taint, if its conditions stay healthy")
	AwaitTaintPlace      = step("await_taint_place", "add the degraded taint once its zone has a free place")
	AwaitMoreBadTime     = step("await_more_bad_time", "drain it if it gets bad for 25% of the window")
	StayDegraded         = step("stay_degraded", "stay degraded until it has no episode for half the window")
	Recover              = step("recover", "count as recovered, unless it has another episode")
	Release              = step("release", "release its pods and volumes")
)

var words = map[Step]string{}

// step defines a Step together with its words.
func step(code Step, text string) Step {
	words[code] = text
	return code
}

// Words describes the intent's Step for people.
func (i Intent) Words() string { return strings.Replace(words[i.Step], "%s", i.About, 1) }

func podCount(count int) string { return table.Count(count, "pod") }
