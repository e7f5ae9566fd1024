package fencing

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Format version 2 kept fencing's state in annotations of each Node, where a kubelet could forge it.
// The leader that creates the fencing record moves them into it. From then on they are only removed.
const (
	trustedAnnotation   = kube.AnnotationPrefix + "trusted-devices"
	miswiredAnnotation  = kube.AnnotationPrefix + "miswired-devices"
	powerOffAnnotation  = kube.AnnotationPrefix + "power-off"
	taintTimeAnnotation = kube.AnnotationPrefix + "out-of-service-at"
	confirmedAnnotation = kube.AnnotationPrefix + "confirmed-off"
)

var oldAnnotations = []string{
	trustedAnnotation, miswiredAnnotation, powerOffAnnotation, taintTimeAnnotation, confirmedAnnotation,
}

// oldAnnotationsOf returns the keys of those annotations that a Node has.
func oldAnnotationsOf(node *kube.Node) []string {
	var keys []string
	for _, key := range oldAnnotations {
		if _, exists := node.Annotations[key]; exists {
			keys = append(keys, key)
		}
	}
	return keys
}

// movedAnnotations returns the annotations that can go, which is not before the record is stored.
func (m *machine) movedAnnotations() []string {
	if m.store.saved.Writer == "" {
		m.requeueAt(m.now().Add(time.Second))
		return nil
	}
	return oldAnnotationsOf(m.node.Object)
}

// recordFromAnnotations returns the first fencing record of a cluster. The old trust in a device
// is not carried over: it only meant that the device had said On.
func (c *Controller) recordFromAnnotations() records.Fencing {
	record := records.Fencing{}.Clone()
	for name, node := range c.nodes {
		if len(oldAnnotationsOf(node.Object)) == 0 {
			continue
		}
		moved := records.FencedNode{UID: node.Object.UID}
		moved.WasMiswired = node.Object.Annotations[miswiredAnnotation] != ""
		moved.PowerOff, moved.SwitchedOff = movedPowerOff(node.Object)
		moved.TaintTime, _ = time.Parse(time.RFC3339, node.Object.Annotations[taintTimeAnnotation])
		// A kubelet can write the annotation but not the taint, so only a release that has begun goes on.
		if hasTaintOf(node.Object, moved.TaintTime) {
			moved.Confirmation = movedConfirmation(node.Object)
		}
		record.Nodes[name] = moved
	}
	return record
}

// movedPowerOff reads an annotation such as "proved 2030-01-31T15:04:05Z".
func movedPowerOff(node *kube.Node) (progress records.PowerOffProgress, switchedOff time.Time) {
	stage, stamp, _ := strings.Cut(node.Annotations[powerOffAnnotation], " ")
	began, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return records.PowerOffProgress{}, time.Time{}
	}
	switch stage := records.PowerOffStage(stage); stage {
	case records.Intended:
		return records.PowerOffProgress{Stage: stage, Began: began}, time.Time{}
	case records.Unproved, records.Proved, records.Restarted:
		return records.PowerOffProgress{Stage: stage, Began: began}, began
	}
	return records.PowerOffProgress{}, began
}

// movedConfirmation reads an annotation whose JSON has the fields of today's confirmation, less its ID and UID.
func movedConfirmation(node *kube.Node) records.Confirmation {
	var confirmation records.Confirmation
	if err := json.Unmarshal([]byte(node.Annotations[confirmedAnnotation]), &confirmation); err != nil {
		return records.Confirmation{}
	}
	confirmation.ID = "moved"
	confirmation.NodeUID = node.UID
	confirmation.Force = false
	return confirmation
}

// finishMove gives what was moved to the node's devices, once the device file names them.
// The annotations knew devices by other hashes, so all of a node's devices take it over.
func (m *machine) finishMove() {
	if len(m.devices) == 0 {
		return
	}
	if m.record.WasMiswired {
		m.record.WasMiswired = false
		for _, d := range m.devices {
			m.saveFinding(d.ID, records.DeviceFinding{Miswired: "was found miswired by an earlier version"})
		}
	}
	if m.record.PowerOff.Stage != "" && m.record.PowerOff.Devices == nil {
		m.record.PowerOff.Devices = m.deviceIDs()
	}
}
