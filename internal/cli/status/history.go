package status

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	// Kept is false if there is no history record. Warnings say why, and what else is missing.
	Kept     bool     `json:"kept"`
	Warnings []string `json:"warnings,omitempty"`
}

// ReadHistory returns the entries of some nodes that are at most maxAge old. A nil set stands for all
// nodes, and a maxAge of 0 for any age.
func (r *Reader) ReadHistory(ctx context.Context, nodes sets.Set[string], maxAge time.Duration) (*History, error) {
	h, err := r.readHistoryRecord(ctx)
	if err != nil {
		return nil, err
	}
	var since time.Time
	if maxAge > 0 {
		since = h.Now.Add(-maxAge)
	}
	h.Entries = timeline.Narrow(h.Entries, nodes, since)
	h.warnOfLostEntries(since)
	// The entries are worth showing even if the leader's state cannot be read.
	if leader, err := r.readLeader(ctx); err == nil {
		h.warnIfNotRecording(leader)
	}
	return h, nil
}

func (r *Reader) readHistoryRecord(ctx context.Context) (*History, error) {
	record, err := r.getRecord(ctx, r.Home.HistoryName())
	if apierrors.IsNotFound(err) {
		return &History{Now: r.Clock.Now(), History: records.History{Entries: []records.Entry{}}}, nil
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; apply manifests/rbac.yaml, whose operator role has that right", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the history record: %w", err)
	}
	stored, err := records.ReadHistory(record)
	if err != nil {
		return nil, err
	}
	return &History{Now: r.Clock.Now(), History: *stored, Kept: true}, nil
}

func (h *History) warnOfLostEntries(since time.Time) {
	if h.Dropped.Until.After(since) {
		h.warnf("%d entries up to %s were dropped for lack of room", h.Dropped.Count, kube.FormatTime(h.Dropped.Until))
	}
	if h.DroppedPods.Until.After(since) {
		h.warnf("the entries of %d pods up to %s were dropped for lack of room",
			h.DroppedPods.Count, kube.FormatTime(h.DroppedPods.Until))
	}
	if h.Lost.After(since) {
		h.warnf("all before %s is lost, because the record was malformed", kube.FormatTime(h.Lost))
	}
}

func (h *History) warnIfNotRecording(leader *Report) {
	switch {
	case leader.HistoryProblem != "":
		h.warnf("%s", leader.HistoryProblem)
	case !leader.Leading:
		h.warnf("no manager is leading, so nothing is being recorded")
	case !h.Kept:
		h.warnf("there is no history yet: the leader has just started")
	}
}

func (h *History) warnf(format string, args ...any) {
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}

// Tables returns the history for people. Unless wide is set, a long history is summed up.
func (h *History) Tables(wide bool) []table.Table {
	lines := timeline.Table(h.Entries, h.formatTime, wide)
	if len(lines) == 0 {
		lines.Add("Nothing is recorded.")
	} else {
		// The heading of the first column names the time zone.
		lines[0][0] = "UTC"
	}
	var warnings table.Table
	for _, warning := range h.Warnings {
		warnings.Add("Warning: " + warning + ".")
	}
	return []table.Table{lines, warnings}
}

// formatTime leaves out the date of what happened today.
func (h *History) formatTime(at time.Time) string {
	at = at.UTC()
	if at.Format(time.DateOnly) == h.Now.UTC().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format(time.DateTime)
}
