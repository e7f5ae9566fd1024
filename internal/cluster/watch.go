package cluster

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const shortestWatch = 5 * time.Minute

// follow joins one watch request to the next, so that the informer sees a single
// watch that never fails. client-go's RetryWatcher cannot be told to drop a stalled
// connection, and does not say when one broke.
func (f *Feed) follow(ctx context.Context, version string, events chan<- watch.Event) {
	for ctx.Err() == nil {
		opened := time.Now()
		err := f.watchOnce(ctx, &version, events)
		switch {
		case ctx.Err() != nil:
			return
		case expired(err) ||
			apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			klog.FromContext(ctx).V(2).Info("The watch cannot be resumed; listing again", "resource", f.resource, "err", err)
			f.Restart(true)
			return
		case err != nil:
			f.complain(ctx, err)
		}
		f.deliver(Update{Resource: f.resource, Source: Interrupted})
		sleep(ctx, retryDelay-time.Since(opened))
	}
}

func (f *Feed) watchOnce(ctx context.Context, version *string, events chan<- watch.Event) error {
	lifetime := shortestWatch + rand.N(shortestWatch)
	request, stop := context.WithTimeout(ctx, lifetime+RequestTimeout)
	defer stop()
	f.mu.Lock()
	f.stopWatch = stop
	f.mu.Unlock()

	stream, err := f.client.Get(f.resource).VersionedParams(&metav1.ListOptions{
		Watch:               true,
		ResourceVersion:     *version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      ptr.To(int64(lifetime.Seconds())),
	}, scheme.ParameterCodec).Watch(request)
	if err == nil {
		defer stream.Stop()
		err = relay(ctx, stream, version, events)
	}
	if request.Err() != nil {
		return nil
	}
	return err
}

func relay(ctx context.Context, stream watch.Interface, version *string, events chan<- watch.Event) error {
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object, err := meta.Accessor(event.Object)
		if err != nil {
			return err
		}
		if event.Type != watch.Bookmark {
			if event.Object, err = Trim(event.Object); err != nil {
				return err
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return nil
			}
		}
		*version = object.GetResourceVersion()
	}
	return nil
}
