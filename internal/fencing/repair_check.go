package fencing

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

// noteSymptoms remembers each condition on which a rule with the action Repair holds.
func (r *repair) noteSymptoms() {
	for _, rule := range r.node.Conditions.Holding {
		same := func(s records.Symptom) bool { return s.Type == rule.Type && s.Status == rule.Status }
		if rule.Repair && !slices.ContainsFunc(r.Symptoms, same) {
			r.Symptoms = append(slices.Clip(r.Symptoms), records.Symptom{Type: rule.Type, Status: rule.Status})
		}
	}
}

func (r *repair) hasSymptom(condition v1.NodeConditionType) bool {
	return slices.ContainsFunc(r.Symptoms, func(s records.Symptom) bool { return s.Type == condition })
}

// distrustPostings notes what the detectors say now as stale. Only a later posting can show that a step has worked.
func (r *repair) distrustPostings() {
	r.Symptoms = slices.Clone(r.Symptoms)
	for i := range r.Symptoms {
		symptom := &r.Symptoms[i]
		symptom.StalePosting = time.Time{}
		if !r.node.Object.Has(kube.Condition{Type: symptom.Type, Status: symptom.Status}) {
			symptom.StalePosting = r.node.Object.PostedAt(symptom.Type)
		}
	}
}

func (r *repair) healthy() bool { return r.notHealthy() == "" }

// notHealthy says why the node fails the check; "" if it passes.
func (r *repair) notHealthy() string {
	switch {
	case r.node.Object.Ready != v1.ConditionTrue:
		return "it is not Ready"
	case r.node.State() >= liveness.Late:
		return "it is silent"
	case r.hasOurTaint():
		return "it still has the out-of-service taint"
	}
	return r.lastingSymptom()
}

// lastingSymptom tells of a condition that has yet to be posted as healthy; "" if there is none.
func (r *repair) lastingSymptom() string {
	node := r.node.Object
	for _, symptom := range r.Symptoms {
		stale := !symptom.StalePosting.IsZero() && symptom.StalePosting.Equal(node.PostedAt(symptom.Type))
		switch {
		case node.Has(kube.Condition{Type: symptom.Type, Status: symptom.Status}):
			return fmt.Sprintf("%s is %s", symptom.Type, symptom.Status)
		case node.Has(kube.Condition{Type: symptom.Type, Status: v1.ConditionUnknown}):
			return fmt.Sprintf("%s is Unknown", symptom.Type)
		case stale:
			return fmt.Sprintf("%s has not been posted since the step", symptom.Type)
		}
	}
	return ""
}

// countDaemonPods remembers how many pods of DaemonSets the node should have.
func (r *repair) countDaemonPods() { r.DaemonPods = max(r.DaemonPods, r.runningDaemonPods()) }

func (r *repair) runningDaemonPods() int {
	count := 0
	for _, pod := range r.node.Pods {
		if pod.Daemon && !pod.Finished && !pod.Terminating {
			count++
		}
	}
	return count
}

// standInWatch follows the taint that stands in for ours while DaemonSets are let in.
type standInWatch struct {
	seen bool
	// contested says that somebody has taken it off, as the built-in controller does. We do not fight over it.
	contested bool
}

// letsDetectorIn reports whether DaemonSets must be able to start pods on the node. A shutdown or a release ends
// their pods, and one of those may be the detector, or the network plugin, that the check waits for.
func (r *repair) letsDetectorIn() bool {
	stepTaken := r.Stage == records.RepairChecking || r.Stage == records.RepairRecovering ||
		r.Stage == records.RepairInStep && r.Attempt.Accepted
	podsMissing := r.node.PodsCurrent && r.runningDaemonPods() < r.DaemonPods
	if !stepTaken || !podsMissing || r.healthy() {
		r.run.standIn = standInWatch{}
		return false
	}
	return true
}

// admitDaemonSets returns the errand that opens the node to DaemonSets, and if possible to nothing else.
func (r *repair) admitDaemonSets() plan.UnhealthyTaint {
	watch := &r.run.standIn
	hasStandIn := slices.ContainsFunc(r.node.Object.Taints, taints.IsUnschedulable)
	watch.contested = watch.contested || watch.seen && !hasStandIn
	watch.seen = hasStandIn && !r.node.Object.Unschedulable
	if watch.contested {
		return plan.LiftTaintNow
	}
	return plan.AdmitDaemonSets
}
