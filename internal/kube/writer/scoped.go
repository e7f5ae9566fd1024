package writer

import (
	"cmp"
	"context"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	// The right to read the scoped pauses is optional. After so many refusals in a row we ask only once a period.
	refusalsBeforeRest = 3
	refusalRest        = 5 * time.Second
)

// refusals is a run of reads that were denied.
type refusals struct {
	count  int
	latest time.Time
	err    error
}

func (w *Writer) readScopedPauses(ctx context.Context) action.ScopedPauses {
	refused := cmp.Or(w.scopedRefusals.Load(), &refusals{})
	if refused.count >= refusalsBeforeRest && time.Since(refused.latest) < refusalRest {
		return action.ScopedPauses{Err: refused.err, Refused: true}
	}
	// The plain pause, which is also our ping, waits for this read.
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	w.client.SpendToken()
	record, err := w.readRecord(ctx, w.home.ScopedPausesName())
	var read action.ScopedPauses
	switch classify(err) {
	case action.Refused:
		w.scopedRefusals.Store(&refusals{refused.count + 1, time.Now(), err})
		return action.ScopedPauses{Err: err, Refused: true}
	case action.OK:
		read.Pauses, read.Malformed = records.ReadScopedPauses(record, time.Now())
	case action.Missing:
	default:
		read.Err = err
	}
	w.scopedRefusals.Store(nil)
	return read
}
