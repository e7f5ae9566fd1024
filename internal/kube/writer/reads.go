package writer

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// pageSize is the size of a page of Services, and of a sample of nodes.
const pageSize = 250

func (w *Writer) readLease(ctx context.Context, request action.Request) (response, error) {
	return w.readObject(ctx, kube.Leases, request.Node.Meta, request.At)
}

func (w *Writer) readNode(ctx context.Context, request action.Request) (response, error) {
	return w.readObject(ctx, kube.Nodes, request.Node.Meta, request.At)
}

func (w *Writer) readPod(ctx context.Context, request action.Request) (response, error) {
	return w.readObject(ctx, kube.Pods, request.Pod.Meta, request.At)
}

// readObject gets an object. If that fails it lists the object by name, which may work when a get does not.
func (w *Writer) readObject(
	ctx context.Context, resource kube.Resource, object kube.Meta, asked time.Time,
) (response, error) {
	full, getErr := w.newGet(resource, object).Name(object.Name).Do(ctx).Get()
	if getErr == nil {
		return fetched(resource, full, asked)
	}
	if classify(getErr) == action.Missing {
		return response{}, getErr
	}
	items, listErr := w.listByName(ctx, resource, object)
	if listErr != nil {
		return response{}, getErr
	}
	if len(items) == 0 {
		return response{}, apierrors.NewNotFound(v1.Resource(resource.String()), object.Name)
	}
	return fetched(resource, items[0], asked)
}

func (w *Writer) listByName(ctx context.Context, resource kube.Resource, object kube.Meta) ([]runtime.Object, error) {
	if err := w.client.AwaitRateLimit(ctx); err != nil {
		return nil, err
	}
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, object.Name)
	list, err := w.newGet(resource, object).Param("fieldSelector", byName.String()).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	return meta.ExtractList(list)
}

// newGet starts a GET request in an object's namespace.
func (w *Writer) newGet(resource kube.Resource, object kube.Meta) *rest.Request {
	get := w.client.Get(resource).Timeout(kube.RequestTimeout)
	if resource == kube.Pods {
		return get.Namespace(object.Namespace)
	}
	return get
}

// fetched trims the object that came back for a request.
func fetched(resource kube.Resource, full runtime.Object, asked time.Time) (response, error) {
	object, err := kube.Trim(full)
	if err != nil {
		return response{}, err
	}
	update := &kube.Update{Resource: resource, Source: kube.Fetched, Objects: []kube.Object{object}, Asked: asked}
	return response{update: update}, nil
}

func (w *Writer) list(ctx context.Context, request action.Request) (response, error) {
	if request.Resource() == kube.Pods {
		return w.listPods(ctx, request.Node.Name)
	}
	update, err := w.client.List(ctx, request.Resource(), metav1.ListOptions{})
	if err != nil {
		return response{}, err
	}
	return response{update: &update}, nil
}

func (w *Writer) listPods(ctx context.Context, node string) (response, error) {
	// Only the API server's cache is indexed by node; etcd would read every pod.
	fromCache := metav1.ListOptions{ResourceVersion: "0", FieldSelector: kube.OnNode(node)}
	update, err := w.client.List(ctx, kube.Pods, fromCache)
	if err != nil {
		return response{}, err
	}
	update.OnNode = node
	// That cache may be behind, so the list vouches for no time.
	update.Asked = time.Time{}
	return response{update: &update}, nil
}

func (w *Writer) listServices(ctx context.Context, _ action.Request) (response, error) {
	pages := pager.New(w.getServicesPage)
	pages.PageSize = pageSize
	pages.PageBufferSize = 0

	selectors := map[string][]labels.Selector{}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		service, ok := item.(*v1.Service)
		if ok && len(service.Spec.Selector) > 0 {
			selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
			selectors[service.Namespace] = append(selectors[service.Namespace], selector)
		}
		return nil
	})
	return response{reply: action.ServicesReply{Selectors: selectors}}, err
}

func (w *Writer) getServicesPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// The engine has counted only the first page against the rate limit.
	if options.Continue != "" {
		if err := w.client.AwaitRateLimit(ctx); err != nil {
			return nil, err
		}
	}
	return w.client.Core.Get().
		MaxRetries(0).
		Timeout(kube.RequestTimeout).
		Resource("services").
		VersionedParams(&options, scheme.ParameterCodec).
		Do(ctx).
		Get()
}

// sampleNodes reads the versions of one page of nodes, and of the next page the next time.
func (w *Writer) sampleNodes(ctx context.Context, _ action.Request) (response, error) {
	nodes := w.client.Metadata.Resource(v1.SchemeGroupVersion.WithResource("nodes"))
	page, err := nodes.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: w.sampleFrom})
	if err != nil {
		w.sampleFrom = ""
		return response{}, err
	}
	w.sampleFrom = page.Continue

	update := &kube.Update{Resource: kube.Nodes, Source: kube.Fetched}
	for i := range page.Items {
		update.Newest = max(update.Newest, kube.ParseVersion(page.Items[i].ResourceVersion))
	}
	return response{update: update}, nil
}

func (*Writer) shakeHands(ctx context.Context, request action.Request) (response, error) {
	answers := kube.KubeletAnswers(ctx, request.Node.Kubelet)
	return response{reply: action.HandshakeReply{KubeletAnswers: answers}}, nil
}
