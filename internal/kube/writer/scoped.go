package writer

import (
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// readScopedPauses reads their record. If there is none, no node is paused.
func (w *Writer) readScopedPauses(ctx context.Context) action.ScopedPauses {
	// The read of the plain pause, which is also our ping of the API server, waits for this one.
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	w.client.SpendToken()
	record, err := w.readRecord(ctx, w.home.ScopedPausesName())
	if classify(err) == action.Missing {
		return action.ScopedPauses{}
	}
	if err != nil {
		return action.ScopedPauses{Err: err}
	}
	pauses, malformed := records.ReadScopedPauses(record, time.Now())
	return action.ScopedPauses{Pauses: pauses, Malformed: malformed}
}
