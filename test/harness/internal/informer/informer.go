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

// New returns an informer on a resource of the core group, in all namespaces.
func New(client kubernetes.Interface, resource string, example runtime.Object, indexers cache.Indexers) cache.SharedIndexInformer {
	source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything())
	return cache.NewSharedIndexInformer(plainLists{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return untilAnswered(ctx, func() (runtime.Object, error) { return source.ListWithContext(ctx, options) })
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return untilAnswered(ctx, func() (watch.Interface, error) { return source.WatchWithContext(ctx, options) })
		},
	}}, example, 0, indexers)
}

// plainLists turns streaming lists off, so that all Kubernetes versions are observed alike.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func untilAnswered[T any](ctx context.Context, request func() (T, error)) (T, error) {
	for {
		result, err := request()
		var status apierrors.APIStatus
		if err == nil || errors.As(err, &status) || ctx.Err() != nil {
			return result, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
