package plan

import "time"

// Proof is all that the rules know of fencing: this node's machine is off, until then.
// The zero value is no proof.
type Proof struct {
	// Off says that the machine was last known to be off. It is only for the status.
	Off bool
	// Until is the time up to which the node may be released. It is zero while something holds the release.
	Until time.Time
	// Reason says how we know, for people.
	Reason string
	// TaintTime is the timeAdded of the out-of-service taint, by which we later know that taint for ours.
	TaintTime time.Time
}

// Errands are the reads and writes that another controller needs on a node. The rules carry them
// out together with their own, so that every request about the node has the same guards.
type Errands struct {
	// ReadLease, ReadNode and ReadPause each ask for a live read.
	ReadLease, ReadNode, ReadPause bool
	// WatchPods asks for the node's pods to be watched.
	WatchPods bool
	// RemoveOutOfService takes that taint off, and says why. It is empty while the taint stays.
	RemoveOutOfService string
	// LiftUnhealthyTaint keeps the taint of the condition rules off the node.
	LiftUnhealthyTaint bool
	// RemoveAnnotations has the keys of annotations to remove.
	RemoveAnnotations []string
}
