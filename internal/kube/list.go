package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	pageTimeout = time.Minute
	// pageTries is how often in a row a page is asked for, unless it is the first.
	pageTries = 5
)

// pageSizes keep an untrimmed page to a few megabytes, which is what sets peak memory.
var pageSizes = [ResourceCount]int64{Nodes: 250, Leases: 2500, Pods: 250}

// List reads a complete list, and trims each page before it asks for the next.
//
// To page through anything else, use EachListItem of client-go's pager. That does not serve here, because it does not
// give the list's resourceVersion, from which a watch starts, and cannot go on after a page has failed.
func (c *Client) List(ctx context.Context, resource Resource, options metav1.ListOptions) (Update, error) {
	options.Limit = pageSizes[resource]
	return c.newPagedList(resource, options).read(ctx)
}

// listPersistently is a List that does not give up the pages that it has. While the next one fails, it tries to
// stream the whole list. It fails if the first page does, or if the API server no longer has the list's version.
func (c *Client) listPersistently(ctx context.Context, resource Resource) (Update, error) {
	// This is never at resourceVersion 0, where a server may ignore the page size and answer from a stale cache.
	list := c.newPagedList(resource, metav1.ListOptions{Limit: pageSizes[resource]})
	for {
		update, err := list.read(ctx)
		if err == nil {
			return update, nil
		}
		canContinue := list.started() && !expired(err) && ctx.Err() == nil
		if !canContinue {
			return Update{}, err
		}
		streamed, streamErr := c.streamList(ctx, resource)
		if streamErr == nil {
			return streamed, nil
		}
		sleepBeforeRetry(ctx, err)
	}
}

// listUnpaged streams a list. If the API server cannot, it asks for all objects in one answer.
func (c *Client) listUnpaged(ctx context.Context, resource Resource) (Update, error) {
	update, err := c.streamList(ctx, resource)
	if err == nil {
		return update, nil
	}
	return c.newPagedList(resource, metav1.ListOptions{}).read(ctx)
}

// pagedList is a list that has been read up to some page.
type pagedList struct {
	client *Client
	// options asks for the next page.
	options metav1.ListOptions
	update  Update
}

func (c *Client) newPagedList(resource Resource, options metav1.ListOptions) *pagedList {
	return &pagedList{client: c, options: options, update: newListUpdate(resource)}
}

func newListUpdate(resource Resource) Update {
	return Update{Resource: resource, Source: Listed, Asked: time.Now()}
}

func (l *pagedList) started() bool { return l.options.Continue != "" }

// read reads the remaining pages. After an error it can be called again, and goes on with the page that failed.
func (l *pagedList) read(ctx context.Context) (Update, error) {
	for {
		page, err := l.nextPage(ctx)
		if err != nil {
			return Update{}, err
		}
		metadata, err := meta.ListAccessor(page)
		if err != nil {
			return Update{}, err
		}
		if err := meta.EachListItem(page, l.update.add); err != nil {
			return Update{}, err
		}
		if metadata.GetContinue() == "" {
			l.update.Version = ParseVersion(metadata.GetResourceVersion())
			return l.update, nil
		}
		l.options.Continue = metadata.GetContinue()
		l.options.ResourceVersion = ""
	}
}

// nextPage tries the first page only once, since the caller has lost nothing yet and may know another way.
func (l *pagedList) nextPage(ctx context.Context) (runtime.Object, error) {
	if !l.started() {
		return l.getPage(ctx)
	}
	for try := 1; ; try++ {
		if err := l.client.AwaitRateLimit(ctx); err != nil {
			return nil, err
		}
		page, err := l.getPage(ctx)
		if err == nil || expired(err) || try == pageTries {
			return page, err
		}
		sleepBeforeRetry(ctx, err)
	}
}

func (l *pagedList) getPage(ctx context.Context) (runtime.Object, error) {
	request := l.client.Get(l.update.Resource).VersionedParams(&l.options, scheme.ParameterCodec)
	return request.Timeout(pageTimeout).Do(ctx).Get()
}

// streamList reads a list through a watch, which an API server that sheds lists may still grant.
func (c *Client) streamList(ctx context.Context, resource Resource) (Update, error) {
	update := newListUpdate(resource)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(RequestTimeout, cancel)
	defer stalled.Stop()

	options := metav1.ListOptions{
		Watch:                true,
		AllowWatchBookmarks:  true,
		SendInitialEvents:    new(true),
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}
	events, err := c.Get(resource).VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
	if err != nil {
		return Update{}, err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		stalled.Reset(RequestTimeout)
		complete, err := update.addStreamed(event)
		if err != nil {
			return Update{}, err
		}
		if complete {
			return update, nil
		}
	}
	return Update{}, errors.New("a streamed list ended early")
}

// addStreamed adds one event of a streamed list, and reports whether it is the bookmark that ends the list.
func (u *Update) addStreamed(event watch.Event) (complete bool, err error) {
	switch event.Type {
	case watch.Error:
		return false, apierrors.FromObject(event.Object)
	case watch.Added:
		return false, u.add(event.Object)
	}
	metadata, err := meta.Accessor(event.Object)
	if err != nil {
		return false, err
	}
	if metadata.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
		return false, nil
	}
	u.Version = ParseVersion(metadata.GetResourceVersion())
	return true, nil
}

func (u *Update) add(full runtime.Object) error {
	trimmed, err := Trim(full)
	if err != nil {
		return err
	}
	u.Objects = append(u.Objects, trimmed)
	return nil
}

// expired reports whether the API server no longer has the version that a list or a watch goes on from.
func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

func sleepBeforeRetry(ctx context.Context, err error) { sleep(ctx, max(retryDelay, RetryAfter(err))) }
