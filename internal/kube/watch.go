package kube

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const (
	shortestWatch = 5 * time.Minute
	// retryDelay replaces client-go's backoff, which grows to a minute. Watches of one
	// node's pods may be thousands, and so do back off, to about longestNarrowDelay.
	retryDelay         = 500 * time.Millisecond
	longestNarrowDelay = 4 * time.Second
	complaintPeriod    = 15 * time.Second
	// anyVersion begins a watch with the present objects, in no order of version.
	anyVersion = "0"
)

// source lists and watches one resource, or the pods of one node.
type source struct {
	client     *Client
	resource   Resource
	onNode     string
	complaints *complaints
	stopWatch  atomic.Pointer[context.CancelFunc]
}

// complaints keeps failures from flooding the log.
type complaints struct{ latest atomic.Int64 }

func (s *source) complain(ctx context.Context, err error) {
	latest := s.complaints.latest.Load()
	if ctx.Err() != nil || time.Since(time.Unix(latest, 0)) < complaintPeriod || !s.complaints.latest.CompareAndSwap(latest, time.Now().Unix()) {
		return
	}
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		klog.FromContext(ctx).Error(err, "The API server refuses us; run the check subcommand", "resource", s.resource)
		return
	}
	klog.FromContext(ctx).Info("Waiting for the API server", "resource", s.resource, "err", err)
}

// listUntilItWorks fails only when ctx ends. Where pages keep failing, every other try asks in another way.
func (s *source) listUntilItWorks(ctx context.Context) (update Update, err error) {
	for failures := 0; s.client.AwaitRateLimit(ctx) == nil; failures++ {
		if expired(err) || failures > 0 && failures%2 == 0 {
			update, err = s.client.listUnpaged(ctx, s.resource, err)
		} else {
			// Never at resourceVersion 0, where a server may ignore the page size and answer from a stale cache.
			update, err = s.client.readPages(ctx, s.resource, metav1.ListOptions{Limit: pageSizes[s.resource]}, true)
		}
		if err == nil {
			update.Source = Relisted
			return update, nil
		}
		s.complain(ctx, err)
		sleep(ctx, max(retryDelay, RetryAfter(err)))
	}
	return Update{}, ctx.Err()
}

// follow joins one watch request to the next, until ctx ends or the watch cannot be resumed.
// client-go's RetryWatcher cannot be told to drop a stalled connection, and does not say when one broke.
func (s *source) follow(ctx context.Context, version string, interrupted func(), handle func(watch.Event)) {
	for delay := retryDelay; ; {
		opened := time.Now()
		err := s.watchOnce(ctx, &version, handle)
		switch {
		case ctx.Err() != nil:
			return
		case expired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			klog.FromContext(ctx).V(2).Info("The watch cannot be resumed; listing again", "resource", s.resource, "err", err)
			return
		case err != nil:
			s.complain(ctx, err)
		}
		interrupted()
		sleep(ctx, max(delay-time.Since(opened), RetryAfter(err)))
		if s.onNode != "" {
			delay = wait.Jitter(min(2*delay, longestNarrowDelay), 0.5)
		}
	}
}

func (s *source) watchOnce(ctx context.Context, version *string, handle func(watch.Event)) error {
	lifetime := shortestWatch + rand.N(shortestWatch)
	request, stop := context.WithTimeout(ctx, lifetime+RequestTimeout)
	defer stop()
	s.stopWatch.Store(&stop)

	options := metav1.ListOptions{Watch: true, ResourceVersion: *version, AllowWatchBookmarks: true, TimeoutSeconds: ptr.To(int64(lifetime.Seconds()))}
	if s.onNode != "" {
		options.FieldSelector = OnNode(s.onNode)
	}
	stream, err := s.client.Get(s.resource).VersionedParams(&options, scheme.ParameterCodec).Watch(request)
	if err == nil {
		defer stream.Stop()
		err = relay(stream, version, handle)
	}
	if request.Err() != nil {
		return nil
	}
	return err
}

func relay(stream watch.Interface, version *string, handle func(watch.Event)) error {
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
			handle(event)
		}
		if *version != anyVersion {
			*version = object.GetResourceVersion()
		}
	}
	return nil
}
