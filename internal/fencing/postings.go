package fencing

import (
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// detectorPatience is how long a node that is back from a release stays open to pods, so that its detector can return.
const detectorPatience = 10 * time.Minute

// boot is a node's present boot, as this process has seen it.
type boot struct {
	id string
	// inherited has the times of the conditions that the Node had when we saw this boot begin.
	inherited map[v1.NodeConditionType]time.Time
}

// followBoot notes the reboots of every node, because a rule may come later than the reboot.
func (c *Controller) followBoot(node *kube.Node) {
	before := c.boots[node.Name]
	if before.id == node.BootID {
		return
	}
	now := boot{id: node.BootID}
	if before.id != "" {
		now.inherited = node.Posted
	}
	c.boots[node.Name] = now
}

// followPostings remembers in which boot each condition that a rule acts on was posted. A condition
// stays on its Node through a reboot, although the reboot may have cured it.
func (m *machine) followPostings() {
	postings := m.standingPostings()
	actedOn, beforeRelease := 0, 0
	for _, rule := range m.node.Settings.Rules {
		if !m.node.Object.Has(rule.Condition) {
			continue
		}
		posting, known := postings[rule.Type]
		if !known {
			posting = m.newPosting(rule.Condition)
		}
		if m.hasOurTaint() && m.missed() {
			posting.BeforeRelease = true
		}
		postings[rule.Type] = posting
		actedOn++
		if posting.BeforeRelease {
			beforeRelease++
		}
	}
	if len(postings) == 0 {
		postings = nil
	}
	m.record.Postings = postings

	if m.hasOurTaint() || postings == nil {
		m.record.OpenToDetector = time.Time{}
	} else if actedOn > 0 && beforeRelease == actedOn {
		m.letDetectorReturn()
	}
}

// standingPostings returns the recorded postings that the Node still has. They outlast their rules,
// since a policy may be unreadable for a while, or be deleted and applied again.
func (m *machine) standingPostings() map[v1.NodeConditionType]records.Posting {
	node := m.node.Object
	standing := map[v1.NodeConditionType]records.Posting{}
	maps.Copy(standing, m.record.Postings)
	maps.DeleteFunc(standing, func(condition v1.NodeConditionType, posting records.Posting) bool {
		same := node.Has(kube.Condition{Type: condition, Status: posting.Status})
		return !same || !posting.At.Equal(node.PostedAt(condition))
	})
	return standing
}

// newPosting describes a condition that the Node has, and the record has not.
func (m *machine) newPosting(condition kube.Condition) records.Posting {
	node := m.node.Object
	posting := records.Posting{Status: condition.Status, At: node.PostedAt(condition.Type), BootID: node.BootID}
	if at, inherited := m.boots[m.name].inherited[condition.Type]; inherited && at.Equal(posting.At) {
		posting.BootID = ""
	}
	return posting
}

// letDetectorReturn lifts the unhealthy taint for a while. The release has deleted the detector unless it
// tolerates our taints, and that taint would keep it from coming back to say whether the node is cured.
func (m *machine) letDetectorReturn() {
	if m.record.OpenToDetector.IsZero() {
		m.record.OpenToDetector = m.now()
	}
	closes := m.record.OpenToDetector.Add(detectorPatience)
	m.requeueAt(closes)
	if m.now().Before(closes) {
		m.needs.errands.Unhealthy = plan.LiftTaintNow
	}
}

// ruleForPowerOff returns a rule with the action Fence that holds by a condition posted since the last boot, or nil.
func (m *machine) ruleForPowerOff() *policy.Rule {
	for _, rule := range m.node.Conditions.Holding {
		if rule.Fence && m.postedInThisBoot(rule.Type) {
			return rule
		}
	}
	return nil
}

// postedInThisBoot reports whether a condition that a rule acts on has been posted since the last boot.
func (m *machine) postedInThisBoot(condition v1.NodeConditionType) bool {
	posting, known := m.record.Postings[condition]
	return known && !posting.BeforeRelease && posting.BootID == m.node.Object.BootID
}
