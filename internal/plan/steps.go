package plan

import (
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Step is what comes next for a node, as a stable code in the status.
type Step string

// The steps, with their words. %s stands for an Intent's About.
var (
	MarkUnknown          = step("mark_unknown", "mark it Unknown")
	AddTaint             = step("add_taint", "add the NoExecute taint")
	AwaitTaintTurn       = step("await_taint_turn", "add the NoExecute taint, after the nodes ahead of it in its zone")
	ListPods             = step("list_pods", "list its pods")
	MarkPods             = step("mark_pods", "mark its pods not ready")
	Evict                = step("evict", "evict %s")
	LeaveEviction        = step("leave_eviction", "leave %s to kube-controller-manager")
	BuiltInEvicts        = step("built_in_evicts", "watch kube-controller-manager evict %s")
	Drain                = step("drain", "drain one pod")
	AwaitDrainTurn       = step("await_drain_turn", "drain it once %s has been drained")
	ApplyRule            = step("apply_rule", "%s")
	AddUnhealthyTaint    = step("add_unhealthy_taint", "taint it against new pods")
	StayUnhealthy        = step("stay_unhealthy", "keep new pods away until its conditions are healthy")
	RemoveUnhealthyTaint = step("remove_unhealthy_taint", "open it to new pods, if its conditions stay healthy")
	AwaitTaintPlace      = step("await_taint_place", "taint it once fewer nodes of its zone are tainted as degraded")
	AwaitMoreBadTime     = step("await_more_bad_time", "drain it if it is late or not Ready for 25% of the time")
	StayDegraded         = step("stay_degraded", "wait for its heartbeats to be steady again")
	Recover              = step("recover", "count it as recovered, unless it is late again")
	Release              = step("release", "delete its pods by force, so that they can start elsewhere")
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

// FirstOf names the pod that is evicted first, among so many.
func FirstOf(pods int) string {
	if pods == 1 {
		return podCount(pods)
	}
	return "the first of " + podCount(pods)
}
