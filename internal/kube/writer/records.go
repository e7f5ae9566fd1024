package writer

import (
	"context"
	"encoding/json"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// This file reads and writes our own ConfigMaps.

func (w *Writer) getRecord(ctx context.Context, name string) (*v1.ConfigMap, error) {
	record := &v1.ConfigMap{}
	err := w.client.Core.Get().
		MaxRetries(0).
		Namespace(w.home.Namespace).
		Resource("configmaps").
		Name(name).
		Do(ctx).
		Into(record)
	return record, err
}

func (w *Writer) applyRecord(ctx context.Context, record *applyv1.ConfigMapApplyConfiguration) error {
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return w.client.Core.Patch(types.ApplyPatchType).
		MaxRetries(0).
		Namespace(w.home.Namespace).
		Resource("configmaps").
		Name(*record.Name).
		Param("fieldManager", records.FieldManager).
		Param("force", "true").
		Body(body).
		Do(ctx).
		Error()
}

// readPauses reads both ConfigMaps of pauses at once. Its error is that of the whole cluster's pause.
func (w *Writer) readPauses(ctx context.Context, _ action.Request) (response, error) {
	scoped := make(chan action.PauseRecord, 1)
	go func() { scoped <- w.readScopedPauses(ctx) }()

	var reply action.PauseReply
	cluster, err := w.readClusterPause(ctx)
	reply.Cluster = cluster
	if outcome := classify(err); outcome == action.Failed || outcome == action.Lost {
		reply.OtherReadsWork = w.leasesAnswer(ctx)
	}
	reply.Scoped = <-scoped
	return response{reply: reply}, err
}

func (w *Writer) readClusterPause(ctx context.Context) (action.PauseRecord, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	record, err := w.getRecord(ctx, w.home.PauseName())
	if err != nil {
		return unreadPauseRecord(err), err
	}
	pause, malformed := records.ReadPause(record, time.Now())
	return action.PauseRecord{Pauses: []records.ScopedPause{{Pause: pause}}, Malformed: malformed}, nil
}

func (w *Writer) readScopedPauses(ctx context.Context) action.PauseRecord {
	// The timeout is short because our ping of the API server waits for this read.
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout/2)
	defer cancel()
	w.client.SpendToken()
	record, err := w.getRecord(ctx, w.home.ScopedPausesName())
	if err != nil {
		return unreadPauseRecord(err)
	}
	pauses, malformed := records.ReadScopedPauses(record, time.Now())
	return action.PauseRecord{Pauses: pauses, Malformed: malformed}
}

// unreadPauseRecord takes a ConfigMap that does not exist for one that pauses nothing.
func unreadPauseRecord(err error) action.PauseRecord {
	if classify(err) == action.Missing {
		return action.PauseRecord{}
	}
	return action.PauseRecord{Err: err}
}

// leasesAnswer reports whether the API server answers a get of a Lease, if only to say that there is none.
// A list would not do, because a busy API server sheds those first.
func (w *Writer) leasesAnswer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if err := w.client.AwaitRateLimit(ctx); err != nil {
		return false
	}
	err := w.client.Get(kube.Leases).Name(w.home.Name).Do(ctx).Error()
	return err == nil || classify(err) == action.Missing
}

func (w *Writer) readStatus(ctx context.Context, _ action.Request) (response, error) {
	record, err := w.getRecord(ctx, w.home.StatusName())
	if err != nil {
		return response{}, err
	}
	// A malformed record has nothing to hand over, and the new leader writes over it.
	status, _ := records.ReadStatus(record)
	return response{reply: action.StatusReply{Status: status}}, nil
}

func (w *Writer) writeStatus(ctx context.Context, request action.Request) (response, error) {
	write := request.StatusWrite()
	record, err := write.Status.Record(w.home)
	if err == nil {
		err = w.applyRecord(ctx, record)
	}
	if err == nil || !write.Canary || classify(err) == action.Lost {
		return response{}, err
	}
	// A refusal of this one object must not pass for an API server that takes no writes.
	eventErr := w.reportStatusNotWritten(ctx, err, request.At)
	return response{reply: action.CanaryReply{OtherWritesWork: eventErr == nil}}, err
}

func (w *Writer) reportStatusNotWritten(ctx context.Context, cause error, at time.Time) error {
	if err := w.client.AwaitRateLimit(ctx); err != nil {
		return err
	}
	return w.createEvent(ctx, action.Event{
		Kind:    "ConfigMap",
		Record:  records.Home.StatusName,
		Type:    v1.EventTypeWarning,
		Reason:  "StatusNotWritten",
		Message: cause.Error(),
		Source:  records.FieldManager,
		At:      at,
	})
}

func (w *Writer) readHistory(ctx context.Context, _ action.Request) (response, error) {
	record, err := w.getRecord(ctx, w.home.HistoryName())
	if err != nil {
		return response{}, err
	}
	history, malformed := records.ReadHistory(record)
	return response{reply: action.HistoryReply{History: history, Malformed: malformed}}, nil
}

func (w *Writer) writeHistory(ctx context.Context, request action.Request) (response, error) {
	record, err := request.HistoryWrite().History.Record(w.home)
	if err != nil {
		return response{}, err
	}
	return response{}, w.applyRecord(ctx, record)
}
