package fencing

import (
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Auditor judges devices by one answer each, as the leader would. It serves the check command.
type Auditor struct {
	uuids    uuidIndex
	findings map[string]records.DeviceFinding
}

// NewAuditor takes all nodes of a cluster, and its fencing record.
func NewAuditor(nodes []*kube.Node, record *records.Fencing) Auditor {
	auditor := Auditor{uuids: newUUIDIndex(), findings: record.Devices}
	for _, node := range nodes {
		auditor.uuids.set(node.Name, node.SystemUUID)
	}
	return auditor
}

// Flaw returns the flaw of one among a node's devices, and its detail. Both are empty if it has none.
func (a Auditor) Flaw(node string, all []power.Device, answer power.Answer) (records.Flaw, string) {
	d := &device{Device: answer.Device, answer: answer, uuid: parseSystemUUID(a.uuids.likelyReading(answer))}
	found := identifier{node: node, deviceIDs: power.IDs(all), uuids: a.uuids, findings: a.findings}.identify(d)
	return found.flaw, found.detail
}
