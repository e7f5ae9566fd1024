package kube

import (
	"context"
	"sync/atomic"
	"time"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Feed delivers one resource from a shared informer: a Relisted update, then
// Watched ones in order, and so again whenever the watch cannot be resumed.
type Feed struct {
	source
	deliver      func(Update)
	stopInformer atomic.Pointer[context.CancelFunc]
}

// NewFeed returns a Feed that has not started. deliver must not block.
func NewFeed(client *Client, resource Resource, deliver func(Update)) *Feed {
	return &Feed{source: source{client: client, resource: resource, complaints: &complaints{}}, deliver: deliver}
}

// Restart drops the watch's connection, and resumes from the last event or else from a new list.
func (f *Feed) Restart(relist bool) {
	stop := f.stopWatch.Load()
	if relist {
		stop = f.stopInformer.Load()
	}
	if stop != nil {
		(*stop)()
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
	f.stopInformer.Store(&stop)

	example := [Informed]runtime.Object{Nodes: &Node{}, Leases: &Lease{}}[f.resource]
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

func (f *Feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	update, err := f.listUntilItWorks(ctx)
	if err != nil {
		return nil, err
	}
	list := &metainternal.List{Items: make([]runtime.Object, len(update.Objects))}
	list.ResourceVersion = update.Version.String()
	for i, object := range update.Objects {
		list.Items[i] = object
	}
	f.deliver(update)
	return list, nil
}

// watch gives the informer a single watch that never fails.
func (f *Feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, stop := make(chan watch.Event), *f.stopInformer.Load()
	go func() {
		defer stop()
		f.follow(ctx, options.ResourceVersion, func() { f.deliver(Update{Resource: f.resource, Source: Interrupted}) }, func(event watch.Event) {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		})
	}()
	return watch.NewProxyWatcher(events), nil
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
