package cluster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// retryDelay replaces client-go's backoff, which grows to a minute.
	retryDelay      = 500 * time.Millisecond
	complaintPeriod = 15 * time.Second
)

// Feed delivers one resource from a shared informer: a Relisted update, then
// Watched ones in order, and so again whenever the watch cannot be resumed.
type Feed struct {
	client   *Client
	resource Resource
	deliver  func(Update)

	mu           sync.Mutex
	stopWatch    context.CancelFunc
	stopInformer context.CancelFunc
	complained   time.Time
}

// NewFeed returns a Feed that has not started. deliver must not block.
func NewFeed(client *Client, resource Resource, deliver func(Update)) *Feed {
	return &Feed{client: client, resource: resource, deliver: deliver, stopWatch: func() {}, stopInformer: func() {}}
}

// Restart drops the watch's connection, and resumes from the last event or else from a new list.
func (f *Feed) Restart(relist bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopWatch(); relist {
		f.stopInformer()
	}
}

// Run delivers until ctx ends.
func (f *Feed) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := f.runInformer(ctx); err != nil {
			return err
		}
		sleep(ctx, retryDelay/2)
	}
	return nil
}

// runInformer serves one list and the watches that continue it. A new informer
// for each list is what keeps clear of the reflector's backoff.
func (f *Feed) runInformer(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.mu.Lock()
	f.stopInformer = stop
	f.mu.Unlock()

	example := [ResourceCount]runtime.Object{Nodes: &Node{}, Leases: &Lease{}, Pods: &Pod{}}[f.resource]
	informer := cache.NewSharedInformer(pagedOnly{&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}}, example, 0)
	if err := informer.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) { stop() }); err != nil {
		return err
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listed bool) {
			if !listed {
				f.forward(object, false)
			}
		},
		UpdateFunc: func(_, object any) { f.forward(object, false) },
		DeleteFunc: func(object any) { f.forward(object, true) },
	}); err != nil {
		return err
	}
	informer.RunWithContext(ctx)
	return nil
}

func (f *Feed) forward(item any, gone bool) {
	if object, ok := item.(Object); ok {
		f.deliver(Update{Resource: f.resource, Source: Watched, Objects: []Object{object}, Gone: gone})
	}
}

// list tries until it succeeds. Where pages keep failing, every other try asks in another way.
func (f *Feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	var err error
	for failures := 0; ; failures++ {
		if err := f.client.AwaitBudget(ctx); err != nil {
			return nil, err
		}
		var update Update
		if expired(err) || failures > 0 && failures%2 == 0 {
			update, err = f.client.listUnpaged(ctx, f.resource, err)
		} else {
			// Never at resourceVersion 0, where a server may ignore the page size and answer from a stale cache.
			update, err = f.client.List(ctx, f.resource, metav1.ListOptions{})
		}
		if err != nil {
			f.complain(ctx, err)
			sleep(ctx, max(retryDelay, RetryAfter(err)))
			continue
		}
		list := &metainternal.List{Items: make([]runtime.Object, len(update.Objects))}
		list.ResourceVersion = update.Version.String()
		for i, object := range update.Objects {
			list.Items[i] = object
		}
		update.Source = Relisted
		f.deliver(update)
		return list, nil
	}
}

func (f *Feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events := make(chan watch.Event)
	go f.follow(ctx, options.ResourceVersion, events)
	return watch.NewProxyWatcher(events), nil
}

func (f *Feed) complain(ctx context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil || time.Since(f.complained) < complaintPeriod {
		return
	}
	f.complained = time.Now()
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		klog.FromContext(ctx).Error(err, "The API server refuses us; run the check subcommand", "resource", f.resource)
		return
	}
	klog.FromContext(ctx).Info("Waiting for the API server", "resource", f.resource, "err", err)
}

// pagedOnly turns streaming lists off, so that every server version takes the same path.
type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
