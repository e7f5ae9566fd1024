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
	// pageTries is how often a page but the first is asked for in a row.
	pageTries = 5
)

// pageSizes keep an untrimmed page to a few megabytes, which is what sets peak memory.
var pageSizes = [ResourceCount]int64{Nodes: 250, Leases: 2500, Pods: 250}

// List reads a complete list, and trims each page before it asks for the next.
// client-go's pager would keep the whole pages, and start again when one fails.
func (c *Client) List(ctx context.Context, resource Resource, options metav1.ListOptions) (Update, error) {
	options.Limit = pageSizes[resource]
	return c.readPages(ctx, resource, options, false)
}

// readPages, if patient, never gives up the pages that it has, but tries a stream while the next one fails.
func (c *Client) readPages(ctx context.Context, resource Resource, options metav1.ListOptions, patient bool) (Update, error) {
	update := Update{Resource: resource, Source: Listed, Asked: time.Now()}
	for {
		page, err := c.readPage(ctx, resource, options)
		if err != nil && patient && options.Continue != "" && !expired(err) && ctx.Err() == nil {
			if streamed, err := c.stream(ctx, resource); err == nil {
				return streamed, nil
			}
			sleep(ctx, max(retryDelay, RetryAfter(err)))
			continue
		}
		if err != nil {
			return Update{}, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return Update{}, err
		}
		if err := meta.EachListItem(page, update.add); err != nil {
			return Update{}, err
		}
		if position.GetContinue() == "" {
			update.Version = ParseVersion(position.GetResourceVersion())
			return update, nil
		}
		options.Continue, options.ResourceVersion = position.GetContinue(), ""
	}
}

func (u *Update) add(full runtime.Object) error {
	trimmed, err := Trim(full)
	u.Objects = append(u.Objects, trimmed)
	return err
}

// readPage leaves a failed first page to its caller, who has lost nothing yet and may know another way.
func (c *Client) readPage(ctx context.Context, resource Resource, options metav1.ListOptions) (runtime.Object, error) {
	first := options.Continue == ""
	for try := 1; ; try++ {
		if !first {
			if err := c.AwaitRateLimit(ctx); err != nil {
				return nil, err
			}
		}
		page, err := c.Get(resource).VersionedParams(&options, scheme.ParameterCodec).Timeout(pageTimeout).Do(ctx).Get()
		if err == nil || first || try == pageTries || expired(err) {
			return page, err
		}
		sleep(ctx, max(retryDelay, RetryAfter(err)))
	}
}

// expired reports whether the API server no longer has the version that we go on from.
func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// listUnpaged is for when pages have failed with the given error. It streams the
// list. If the server cannot, and paging was too slow, it takes all in one answer.
func (c *Client) listUnpaged(ctx context.Context, resource Resource, paging error) (Update, error) {
	update, err := c.stream(ctx, resource)
	if err != nil && expired(paging) {
		return c.readPages(ctx, resource, metav1.ListOptions{}, false)
	}
	return update, err
}

// stream reads a list through a watch, which a server that sheds lists may still grant.
func (c *Client) stream(ctx context.Context, resource Resource) (Update, error) {
	update := Update{Resource: resource, Source: Listed, Asked: time.Now()}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(RequestTimeout, cancel)
	defer stalled.Stop()
	events, err := c.Get(resource).VersionedParams(&metav1.ListOptions{
		Watch: true, AllowWatchBookmarks: true, SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}, scheme.ParameterCodec).Watch(ctx)
	if err != nil {
		return Update{}, err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		stalled.Reset(RequestTimeout)
		object, err := meta.Accessor(event.Object)
		switch {
		case event.Type == watch.Error:
			err = apierrors.FromObject(event.Object)
		case event.Type == watch.Added:
			err = update.add(event.Object)
		case err == nil && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			update.Version = ParseVersion(object.GetResourceVersion())
			return update, nil
		}
		if err != nil {
			return Update{}, err
		}
	}
	return Update{}, errors.New("a streamed list ended early")
}
