package writer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	longestEventPrefix  = 200
	longestEventMessage = 1000
)

// apply writes one of our records.
func (w *Writer) apply(ctx context.Context, build func(records.Home) (*applyv1.ConfigMapApplyConfiguration, error)) error {
	record, err := build(w.home)
	if err != nil {
		return err
	}
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return w.client.Core.Patch(types.ApplyPatchType).MaxRetries(0).Namespace(w.home.Namespace).Resource("configmaps").Name(*record.Name).
		Param("fieldManager", records.FieldManager).Param("force", "true").Body(body).Do(ctx).Error()
}

func (w *Writer) writeHistory(ctx context.Context, r *action.Result) error {
	return w.apply(ctx, r.History.Record)
}

func (w *Writer) writeStatus(ctx context.Context, r *action.Result) error {
	err := w.apply(ctx, r.Status.Record)
	if err == nil || !r.Canary || classify(err) == action.Lost {
		return err
	}
	// A refusal of this one object must not pass for an API server that takes no writes.
	r.OthersAnswer = w.client.AwaitRateLimit(ctx) == nil && w.writeEvent(ctx, &action.Event{
		Object: kube.Meta{Namespace: w.home.Namespace, Name: w.home.StatusName()}, Kind: "ConfigMap",
		Type: v1.EventTypeWarning, Reason: "StatusNotWritten", Message: err.Error(), Source: records.FieldManager, At: r.At,
	}) == nil
	return err
}

func (w *Writer) writePolicyStatus(ctx context.Context, r *action.Result) error {
	body, err := json.Marshal(struct {
		Metadata patchMetadata `json:"metadata"`
		Status   api.Status    `json:"status"`
	}{patchMetadata{UID: r.Policy.UID}, r.Policy.Status})
	if err != nil {
		return err
	}
	return w.client.Core.Patch(types.MergePatchType).MaxRetries(0).SetHeader("Accept", runtime.ContentTypeJSON).
		AbsPath("/apis", api.Resource.Group, api.Resource.Version, api.Resource.Resource, r.Policy.Name, "status").
		Param("fieldManager", records.FieldManager).Body(body).Do(ctx).Error()
}

func (w *Writer) writeEvent(ctx context.Context, e *action.Event) error {
	if e.Record != nil {
		e = new(*e)
		e.Object = kube.Meta{Namespace: w.home.Namespace, Name: e.Record(w.home)}
	}
	// The name is the same at every try, so an event whose answer was lost is not doubled.
	suffix := fnv.New64a()
	_, _ = suffix.Write([]byte(cmp.Or(e.Occasion, fmt.Sprint(e.At.UnixNano(), e.Object.UID, e.Reason, e.Message))))
	prefix := strings.TrimRight(e.Object.Name[:min(len(e.Object.Name), longestEventPrefix)], ".-")
	at := metav1.NewTime(e.At)
	event := &v1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(e.Object.Namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("%s.%016x", prefix, suffix.Sum64()),
		},
		InvolvedObject:      v1.ObjectReference{APIVersion: "v1", Kind: e.Kind, Namespace: e.Object.Namespace, Name: e.Object.Name, UID: e.Object.UID},
		Type:                e.Type,
		Reason:              e.Reason,
		Message:             strings.ToValidUTF8(e.Message[:min(len(e.Message), longestEventMessage)], ""),
		Source:              v1.EventSource{Component: e.Source},
		ReportingController: e.Source,
		FirstTimestamp:      at,
		LastTimestamp:       at,
		Count:               1,
	}
	return w.client.Core.Post().MaxRetries(0).Namespace(event.Namespace).Resource("events").
		Param("fieldManager", records.FieldManager).Body(event).Do(ctx).Error()
}
