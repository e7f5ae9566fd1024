package kube

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
)

const (
	// A watch request lasts between shortestWatch and twice that, as client-go's do.
	shortestWatch = 5 * time.Minute
	// retryDelay replaces client-go's backoff, which grows to a minute.
	retryDelay = 500 * time.Millisecond
	// There may be thousands of watches of one node's pods, so those do back off, to about longestNodeWatchDelay.
	longestNodeWatchDelay = 4 * time.Second
	errorLogPeriod        = 15 * time.Second
	// anyVersion begins a watch with the present objects, in no order of version.
	anyVersion = "0"
)

// listWatch lists and watches one resource, or the pods of one node.
type listWatch struct {
	client   *Client
	resource Resource
	// onNode limits a watch of pods to one node.
	onNode  string
	errors  *errorLog
	deliver func(Update)
	// cancelRequest ends the current watch request, after which the watch resumes.
	cancelRequest cancelSlot
}

// list delivers a complete list, and returns its resourceVersion. It tries until that works, or ctx ends.
func (lw *listWatch) list(ctx context.Context) (Version, error) {
	var lastErr error
	for failures := 0; ; failures++ {
		if err := lw.client.AwaitRateLimit(ctx); err != nil {
			return 0, err
		}
		update, err := lw.tryList(ctx, failures, lastErr)
		if err == nil {
			update.Source = Relisted
			lw.deliver(update)
			return update.Version, nil
		}
		lastErr = err
		lw.errors.log(ctx, lw.resource, err)
		sleepBeforeRetry(ctx, err)
	}
}

// tryList picks a way to list. It prefers pages, and where they keep failing it streams every other time.
func (lw *listWatch) tryList(ctx context.Context, failures int, lastErr error) (Update, error) {
	if expired(lastErr) {
		// The pages came so slowly that etcd compacted the version that they were read at.
		return lw.client.listUnpaged(ctx, lw.resource)
	}
	if failures > 0 && failures%2 == 0 {
		return lw.client.streamList(ctx, lw.resource)
	}
	return lw.client.listPersistently(ctx, lw.resource)
}

// watch delivers the events after a version, joining one request to the next, until ctx ends or the watch cannot be
// resumed. client-go's RetryWatcher cannot be told to drop a stalled connection, and does not say when one broke.
func (lw *listWatch) watch(ctx context.Context, from Version) {
	version := from.String()
	delay := retryDelay
	for {
		opened := time.Now()
		var err error
		version, err = lw.watchOnce(ctx, version)
		if ctx.Err() != nil {
			return
		}
		if cannotResume(err) {
			logger := klog.FromContext(ctx)
			logger.V(2).Info("The watch cannot be resumed; listing again", "resource", lw.resource, "err", err)
			return
		}
		if err != nil {
			lw.errors.log(ctx, lw.resource, err)
		}
		if lw.resource != Pods {
			// Heartbeats come through these watches, so the engine checks at once that the API server is still there.
			lw.deliver(Update{Resource: lw.resource, Source: Interrupted})
		}
		sleep(ctx, max(delay-time.Since(opened), RetryAfter(err)))
		if lw.onNode != "" {
			delay = wait.Jitter(min(2*delay, longestNodeWatchDelay), 0.5)
		}
	}
}

// cannotResume reports whether the API server lacks our version: it is too old, or etcd was restored to before it.
func cannotResume(err error) bool {
	return expired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// watchOnce serves one watch request, and returns the version from which the next one resumes.
func (lw *listWatch) watchOnce(ctx context.Context, version string) (string, error) {
	lifetime := shortestWatch + rand.N(shortestWatch)
	ctx, cancel := context.WithTimeout(ctx, lifetime+RequestTimeout)
	defer cancel()
	lw.cancelRequest.set(cancel)

	options := metav1.ListOptions{
		Watch:               true,
		ResourceVersion:     version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(lifetime.Seconds())),
	}
	if lw.onNode != "" {
		options.FieldSelector = OnNode(lw.onNode)
	}
	events, err := lw.client.Get(lw.resource).VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
	if err == nil {
		defer events.Stop()
		version, err = lw.deliverEvents(events, version)
	}
	if ctx.Err() != nil {
		// We ended the request ourselves, so its error is no news.
		return version, nil
	}
	return version, err
}

// deliverEvents is the path of every heartbeat. It returns the version that the watch has reached.
func (lw *listWatch) deliverEvents(events watch.Interface, version string) (string, error) {
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return version, apierrors.FromObject(event.Object)
		}
		metadata, err := meta.Accessor(event.Object)
		if err != nil {
			return version, err
		}
		if event.Type != watch.Bookmark {
			object, err := Trim(event.Object)
			if err != nil {
				return version, err
			}
			gone := event.Type == watch.Deleted
			lw.deliver(Update{Resource: lw.resource, Source: Watched, Objects: []Object{object}, Gone: gone})
		}
		// Events that come in no order of version leave nothing to resume from.
		if version != anyVersion {
			version = metadata.GetResourceVersion()
		}
	}
	return version, nil
}

// errorLog logs at most one error each errorLogPeriod, however many watches share it.
type errorLog struct{ sometimes rate.Sometimes }

func newErrorLog() *errorLog { return &errorLog{sometimes: rate.Sometimes{Interval: errorLogPeriod}} }

func (l *errorLog) log(ctx context.Context, resource Resource, err error) {
	if ctx.Err() != nil {
		return
	}
	l.sometimes.Do(func() {
		logger := klog.FromContext(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			logger.Error(err, "The API server refuses us; run the check subcommand", "resource", resource)
			return
		}
		logger.Info("Waiting for the API server", "resource", resource, "err", err)
	})
}
