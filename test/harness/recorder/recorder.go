// Package recorder keeps every version of the nodes, pods and events that it sees through the API.
package recorder

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/internal/informer"
)

const pollInterval = 20 * time.Millisecond

// Object is a pointer to an API object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Version is one state of an object. The object is shared: do not change it.
type Version[T Object] struct {
	// At is when the recorder saw it, which is never before it was written.
	At     time.Time
	Object T
	// Gone marks the last state of an object that has left the API.
	Gone bool
}

// History holds the versions of one kind of object, in the order seen. Objects are looked up by name
// alone, whatever their namespace.
type History[T Object] struct {
	mu       sync.Mutex
	versions []Version[T]
}

// Recorder watches a cluster. It keeps whole objects, so it is for small clusters.
type Recorder struct {
	Nodes  History[*corev1.Node]
	Pods   History[*corev1.Pod]
	Events History[*corev1.Event]
}

// Start returns once the present state is recorded, and records until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface) (*Recorder, error) {
	r := &Recorder{}
	if err := r.Nodes.follow(ctx, informer.New(client, "nodes", &corev1.Node{}, nil)); err != nil {
		return nil, err
	}
	if err := r.Pods.follow(ctx, informer.New(client, "pods", &corev1.Pod{}, nil)); err != nil {
		return nil, err
	}
	if err := r.Events.follow(ctx, informer.New(client, "events", &corev1.Event{}, nil)); err != nil {
		return nil, err
	}
	return r, nil
}

func (h *History[T]) follow(ctx context.Context, source cache.SharedIndexInformer) error {
	handler, err := source.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { h.add(object, false) },
		UpdateFunc: func(_, object any) { h.add(object, false) },
		DeleteFunc: func(object any) { h.add(object, true) },
	})
	if err != nil {
		return err
	}
	go source.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return fmt.Errorf("starting the recorder: %w", ctx.Err())
	}
	return nil
}

func (h *History[T]) add(object any, gone bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.versions = append(h.versions, Version[T]{At: time.Now(), Object: object.(T), Gone: gone})
}

// All returns the versions of all objects. Later calls return a longer list with the same beginning.
func (h *History[T]) All() []Version[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.versions)
}

// Of returns the versions of one object.
func (h *History[T]) Of(name string) []Version[T] {
	var versions []Version[T]
	for _, version := range h.All() {
		if version.Object.GetName() == name {
			versions = append(versions, version)
		}
	}
	return versions
}

// Latest returns the newest version of an object.
func (h *History[T]) Latest(name string) (Version[T], bool) {
	for _, version := range slices.Backward(h.All()) {
		if version.Object.GetName() == name {
			return version, true
		}
	}
	return Version[T]{}, false
}

// First returns the first matching version that was seen at or after since. An empty name means any object.
func (h *History[T]) First(name string, since time.Time, matches func(T) bool) (Version[T], bool) {
	for _, version := range h.All() {
		nameMatches := name == "" || version.Object.GetName() == name
		if nameMatches && !version.At.Before(since) && matches(version.Object) {
			return version, true
		}
	}
	return Version[T]{}, false
}

// Wait returns what First does, as soon as there is such a version.
func (h *History[T]) Wait(
	ctx context.Context, name string, since time.Time, matches func(T) bool,
) (Version[T], error) {
	for {
		if version, found := h.First(name, since, matches); found {
			return version, nil
		}
		select {
		case <-ctx.Done():
			return Version[T]{}, fmt.Errorf("waiting for a change of %q: %w", name, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}
