// Package volumes knows which claims are still attached to the nodes that we have released.
// VolumeAttachments cannot be listed by node, so one list serves all that want it.
package volumes

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/retry"
)

const (
	// period is the least time between two lists, and lifetime how long one stands for the present.
	period   = time.Second
	lifetime = 3 * time.Second
)

// Attachments is the latest list.
type Attachments struct {
	clock   retry.Clock
	wanted  sets.Set[string]
	reading retry.Reading
	// claims has an entry for each node that the list was made for.
	claims map[string][]string
	err    error
}

// New returns Attachments that are not listed yet.
func New(clock retry.Clock) *Attachments {
	return &Attachments{clock: clock, wanted: sets.New[string]()}
}

// Want has a node included in the next list.
func (a *Attachments) Want(node string) { a.wanted.Insert(node) }

// Next returns the list to send, or nil.
func (a *Attachments) Next() *action.Request {
	now := a.clock.Now()
	if len(a.wanted) == 0 || !a.reading.Idle(a.clock) || now.Sub(a.reading.Sent) < period {
		return nil
	}
	a.reading.Send(now)
	return &action.Request{Kind: action.ListAttachments, Nodes: sets.List(a.wanted)}
}

// Done takes in its result.
func (a *Attachments) Done(result action.Result) {
	a.wanted.Delete(result.Nodes...)
	if a.reading.Record(result, a.clock.Now(), lifetime); result.Outcome == action.OK {
		a.claims = result.Attached
	}
	a.err = result.Err
}

// Of returns the claims that are attached to a node, as NAMESPACE/NAME, and whether a fresh list says so.
func (a *Attachments) Of(node string) (claims []string, known bool) {
	claims, listed := a.claims[node]
	return claims, listed && a.reading.Shows(time.Time{}, a.clock.Now())
}

// Tried reports whether any list has ended.
func (a *Attachments) Tried() bool { return a.claims != nil || a.err != nil }

// Problem says why the latest list failed; "" if it did not.
func (a *Attachments) Problem() string {
	if a.err == nil {
		return ""
	}
	return "cannot read VolumeAttachments, so a released node keeps its taint (is manifests/rbac-fencing.yaml applied?): " + a.err.Error()
}
