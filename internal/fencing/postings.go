package fencing

import (
	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// followPostings remembers in which boot each condition that a rule acts on was posted. A condition
// stays on its Node through a reboot, although the reboot may have cured it.
func (m *machine) followPostings() {
	node := m.node.Object
	var postings map[v1.NodeConditionType]records.Posting
	beforeRelease := 0
	for _, rule := range m.node.Settings.Rules {
		if _, done := postings[rule.Type]; done || !node.Has(rule.Condition) {
			continue
		}
		posting, known := m.record.Postings[rule.Type]
		if postedAt := node.PostedAt(rule.Type); !known || !posting.At.Equal(postedAt) {
			posting = records.Posting{At: postedAt, BootID: node.BootID}
		}
		if m.hasOurTaint() && m.missed() {
			posting.BeforeRelease = true
		}
		if posting.BeforeRelease {
			beforeRelease++
		}
		if postings == nil {
			postings = map[v1.NodeConditionType]records.Posting{}
		}
		postings[rule.Type] = posting
	}
	m.record.Postings = postings

	// The release has deleted the detector unless it tolerates our taints, and the unhealthy taint
	// would keep it from coming back to say whether the node is cured.
	awaitsDetector := beforeRelease > 0 && beforeRelease == len(postings)
	m.needs.errands.LiftUnhealthyTaint = awaitsDetector && !m.hasOurTaint()
}

// ruleAsksForPowerOff reports whether a rule with the action Fence holds, by a condition posted since the last boot.
func (m *machine) ruleAsksForPowerOff() bool {
	if !m.node.Conditions.Fence {
		return false
	}
	posting, known := m.record.Postings[m.node.Conditions.Rule.Type]
	return known && !posting.BeforeRelease && posting.BootID == m.node.Object.BootID
}
