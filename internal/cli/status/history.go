package status

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/timeline"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// History is what the history command prints.
type History struct {
	Now time.Time `json:"now"`
	records.History
	// Kept is false if there is no record. Warnings say why, and what else is missing.
	Kept     bool     `json:"kept"`
	Warnings []string `json:"warnings,omitempty"`
}

// ReadHistory returns what has happened to some nodes within some time. Nil stands for all nodes, and 0 for any time.
func (r *Reader) ReadHistory(ctx context.Context, nodes sets.Set[string], within time.Duration) (*History, error) {
	record, err := r.record(ctx, r.Home.HistoryName())
	h := &History{Now: r.Clock.Now(), History: records.History{Entries: []records.Entry{}}, Kept: err == nil}
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("reading the history record: %w; apply manifests/rbac.yaml, whose operator role has that right", err)
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("reading the history record: %w", err)
	default:
		stored, err := records.ReadHistory(record)
		if err != nil {
			return nil, err
		}
		h.History = *stored
	}
	var since time.Time
	if within > 0 {
		since = h.Now.Add(-within)
	}
	h.Entries = timeline.Narrow(h.Entries, nodes, since)
	h.warnOfGaps(since)
	switch leader, err := r.readLeader(ctx); {
	case err != nil:
	case leader.HistoryProblem != "":
		h.Warnings = append(h.Warnings, leader.HistoryProblem)
	case !leader.Leading:
		h.Warnings = append(h.Warnings, "no manager is leading, so nothing is being recorded")
	case !h.Kept:
		h.Warnings = append(h.Warnings, "there is no history yet: the leader has just started, or is of a release that keeps none")
	}
	return h, nil
}

func (h *History) warnOfGaps(since time.Time) {
	if h.Dropped.Until.After(since) {
		h.Warnings = append(h.Warnings, fmt.Sprintf("%d entries up to %s were dropped for lack of room", h.Dropped.Count, kube.Stamp(h.Dropped.Until)))
	}
	if h.DroppedPods.Until.After(since) {
		h.Warnings = append(h.Warnings, fmt.Sprintf("the entries of %d pods up to %s were dropped for lack of room", h.DroppedPods.Count, kube.Stamp(h.DroppedPods.Until)))
	}
	if h.Lost.After(since) {
		h.Warnings = append(h.Warnings, "all before "+kube.Stamp(h.Lost)+" is lost, because the record was malformed")
	}
}

// Tables tells it in UTC, with a date on what was not today.
func (h *History) Tables(all bool) []table.Table {
	var notes table.Table
	for _, warning := range h.Warnings {
		notes.Add("Warning: " + warning + ".")
	}
	lines := timeline.Table(h.Entries, func(at time.Time) string {
		if at.UTC().Format(time.DateOnly) == h.Now.UTC().Format(time.DateOnly) {
			return at.UTC().Format(time.TimeOnly)
		}
		return at.UTC().Format(time.DateTime)
	}, all)
	if len(lines) == 0 {
		lines.Add("Nothing is recorded.")
	} else {
		lines[0][0] = "UTC"
	}
	return []table.Table{lines, notes}
}

// Select returns the named nodes and those that a selector picks now; nil if neither is given.
func (r *Reader) Select(ctx context.Context, names []string, selector string) (sets.Set[string], error) {
	if len(names) == 0 && selector == "" {
		return nil, nil
	}
	selected := sets.New(names...)
	if selector == "" {
		return selected, nil
	}
	nodes, err := r.Cluster.List(ctx, kube.Nodes, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes for --selector: %w", err)
	} else if len(nodes.Objects) == 0 {
		return nil, fmt.Errorf("no node matches --selector %q", selector)
	}
	for _, node := range nodes.Objects {
		selected.Insert(node.Identity().Name)
	}
	return selected, nil
}
