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

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	longestEventPrefix  = 200
	longestEventMessage = 1000
)

// policyStatusPatch is a JSON merge patch of a policy's status.
type policyStatusPatch struct {
	Metadata patchMetadata `json:"metadata"`
	Status   api.Status    `json:"status"`
}

func (w *Writer) writePolicyStatus(ctx context.Context, request action.Request) (response, error) {
	policy := request.PolicyStatusWrite().Policy
	body, err := json.Marshal(policyStatusPatch{Metadata: patchMetadata{UID: policy.UID}, Status: policy.Status})
	if err != nil {
		return response{}, err
	}
	err = w.client.Core.Patch(types.MergePatchType).
		MaxRetries(0).
		SetHeader("Accept", runtime.ContentTypeJSON).
		AbsPath("/apis", api.Resource.Group, api.Resource.Version, api.Resource.Resource, policy.Name, "status").
		Param("fieldManager", records.FieldManager).
		Body(body).
		Do(ctx).
		Error()
	return response{}, err
}

func (w *Writer) writeEvent(ctx context.Context, request action.Request) (response, error) {
	return response{}, w.createEvent(ctx, *request.Event())
}

func (w *Writer) createEvent(ctx context.Context, event action.Event) error {
	if event.Record != nil {
		event.Object = kube.Meta{Namespace: w.home.Namespace, Name: event.Record(w.home)}
	}
	full := fullEvent(event)
	return w.client.Core.Post().
		MaxRetries(0).
		Namespace(full.Namespace).
		Resource("events").
		Param("fieldManager", records.FieldManager).
		Body(full).
		Do(ctx).
		Error()
}

func fullEvent(event action.Event) *v1.Event {
	at := metav1.NewTime(event.At)
	return &v1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(event.Object.Namespace, metav1.NamespaceDefault),
			Name:      eventName(event),
		},
		InvolvedObject: v1.ObjectReference{
			APIVersion: "v1",
			Kind:       event.Kind,
			Namespace:  event.Object.Namespace,
			Name:       event.Object.Name,
			UID:        event.Object.UID,
		},
		Type:                event.Type,
		Reason:              event.Reason,
		Message:             truncate(event.Message, longestEventMessage),
		Source:              v1.EventSource{Component: event.Source},
		ReportingController: event.Source,
		FirstTimestamp:      at,
		LastTimestamp:       at,
		Count:               1,
	}
}

// eventName is the same at every try, so that an event whose answer was lost is not doubled.
func eventName(event action.Event) string {
	occasion := event.Occasion
	if occasion == "" {
		occasion = fmt.Sprint(event.At.UnixNano(), event.Object.UID, event.Reason, event.Message)
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(occasion))
	prefix := strings.TrimRight(truncate(event.Object.Name, longestEventPrefix), ".-")
	return fmt.Sprintf("%s.%016x", prefix, hash.Sum64())
}

// truncate cuts a text to a number of bytes, and leaves no part of a character.
func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
