// Package informer makes informers that are back within a moment of an API server's return, where
// client-go's own would back off for up to a minute.
package informer

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const retryInterval = 100 * time.Millisecond

// New returns an informer on a resource of the core group, in all namespaces.
func New(
	client kubernetes.Interface, resource string, example runtime.Object, indexers cache.Indexers,
) cache.SharedIndexInformer {
	core := client.CoreV1().RESTClient()
	source := cache.NewListWatchFromClient(core, resource, metav1.NamespaceAll, fields.Everything())
	retrying := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return untilAnswered(ctx, options, source.ListWithContext)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return untilAnswered(ctx, options, source.WatchWithContext)
		},
	}
	const noResync = 0
	return cache.NewSharedIndexInformer(plainLists{retrying}, example, noResync, indexers)
}

// plainLists turns streaming lists off, so that all Kubernetes versions are observed alike.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// untilAnswered repeats a request until the API server answers. A refusal is an answer too.
func untilAnswered[T any](
	ctx context.Context, options metav1.ListOptions, send func(context.Context, metav1.ListOptions) (T, error),
) (T, error) {
	for {
		result, err := send(ctx, options)
		var refusal apierrors.APIStatus
		answered := err == nil || errors.As(err, &refusal)
		if answered || ctx.Err() != nil {
			return result, err
		}
		time.Sleep(retryInterval)
	}
}
