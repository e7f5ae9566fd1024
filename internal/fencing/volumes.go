package fencing

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

// The time between two lists of VolumeAttachments doubles from the first to the longest,
// since an attachment may stay for days.
const (
	firstListPeriod   = time.Second
	longestListPeriod = 30 * time.Second
)

// volumeWait is one node's wait for its volumes to be detached.
type volumeWait struct {
	since time.Time
	// claims are those that were attached at listedAt, which is zero before the first list.
	claims   []string
	listedAt time.Time
}

// awaitDetach says what must happen before only the claims of staying pods are attached; "" if nothing must.
func (m *machine) awaitDetach(staying sets.Set[string]) string {
	wait := &m.release.volumes
	if wait.since.IsZero() {
		wait.since = m.now()
	}
	if wait.listedAt.IsZero() {
		m.attachments.want()
		return "its volumes are listed"
	}
	i := slices.IndexFunc(wait.claims, func(claim string) bool { return !staying.Has(claim) })
	if i < 0 {
		return ""
	}
	period := min(max(wait.listedAt.Sub(wait.since), firstListPeriod), longestListPeriod)
	if due := wait.listedAt.Add(period); m.now().Before(due) {
		m.requeueAt(due)
	} else {
		m.attachments.want()
	}
	return "the volume of " + wait.claims[i] + " is detached"
}

// attachmentLister makes one list for all the nodes that wait, because VolumeAttachments cannot be listed by node.
type attachmentLister struct {
	wanted, inFlight bool
	sent             time.Time
	retry            backoff
	// tried says that some list has ended.
	tried bool
}

func (l *attachmentLister) want() { l.wanted = true }

// wantFirstList makes one list at the first release, which shows early whether we have the right to it.
func (l *attachmentLister) wantFirstList() {
	if !l.tried && !l.inFlight {
		l.want()
	}
}

func (c *Controller) listAttachments() {
	l := &c.attachments
	asked := c.now()
	if !l.wanted || l.inFlight || l.retry.waiting(asked) || asked.Sub(l.sent) < firstListPeriod {
		return
	}
	waiting := c.awaitingDetach()
	l.inFlight = true
	l.sent = asked
	var attached map[string][]string
	c.start(&engine.Job{
		Name: JobListAttachments,
		Do: func(ctx context.Context) (err error) {
			attached, err = c.backend.ListAttachments(ctx, waiting)
			return err
		},
		Done: func(err error) {
			l.inFlight = false
			l.tried = true
			// This list may answer those that asked for one meanwhile. The others ask again.
			l.wanted = false
			l.retry.record(err, c.now())
			for _, name := range waiting {
				if m := c.machines[name]; m != nil && err == nil {
					m.release.volumes.take(attached[name], asked)
				}
			}
			c.StatusChanged()
			c.enqueueNames(c.awaitingDetach())
		},
	})
}

// awaitingDetach returns the nodes that wait for their volumes.
func (c *Controller) awaitingDetach() []string {
	var names []string
	for name, m := range c.busy {
		if !m.release.volumes.since.IsZero() {
			names = append(names, name)
		}
	}
	return names
}

// take takes in a list, unless that was asked for before this wait began.
func (w *volumeWait) take(claims []string, asked time.Time) {
	if !w.since.IsZero() && !asked.Before(w.since) {
		w.claims = claims
		w.listedAt = asked
	}
}

// problem says why the latest list failed; "" if it did not.
func (l *attachmentLister) problem() string {
	if l.retry.err == nil {
		return ""
	}
	return "cannot read VolumeAttachments, so a fenced node keeps its out-of-service taint " +
		"(is manifests/rbac-fencing.yaml applied?): " + l.retry.err.Error()
}
