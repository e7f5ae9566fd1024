package writer

import (
	"context"
	"sync"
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

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const sampleSize = 250

// fetch sends a request that answers with one object, and keeps that.
func fetch(ctx context.Context, r *action.Result, resource kube.Resource, request *rest.Request) error {
	full, err := request.Do(ctx).Get()
	if err != nil {
		return err
	}
	return keep(r, resource, full)
}

func keep(r *action.Result, resource kube.Resource, full runtime.Object) error {
	object, err := kube.Trim(full)
	if err != nil {
		return err
	}
	r.Update = &kube.Update{Resource: resource, Source: kube.Fetched, Objects: []kube.Object{object}, Asked: r.At}
	return nil
}

// readOne gets an object. If that fails it lists the object by name, which may work when a get does not.
func readOne(resource kube.Resource) sender {
	return func(w *Writer, ctx context.Context, r *action.Result) error {
		object := r.Node.Meta
		if r.Pod != nil {
			object = r.Pod.Meta
		}
		request := func() *rest.Request {
			if r.Pod != nil {
				return w.client.Get(resource).Namespace(object.Namespace).Timeout(kube.RequestTimeout)
			}
			return w.client.Get(resource).Timeout(kube.RequestTimeout)
		}
		err := fetch(ctx, r, resource, request().Name(object.Name))
		if classify(err) == action.Missing || err == nil || w.client.AwaitRateLimit(ctx) != nil {
			return err
		}
		list, listErr := request().Param("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, object.Name).String()).Do(ctx).Get()
		if listErr != nil {
			return err
		}
		if meta.LenList(list) == 0 {
			return apierrors.NewNotFound(v1.Resource(resource.String()), object.Name)
		}
		return meta.EachListItem(list, func(item runtime.Object) error { return keep(r, resource, item) })
	}
}

func (w *Writer) list(ctx context.Context, r *action.Result) error {
	var options metav1.ListOptions
	var onNode string
	if r.Resource == kube.Pods {
		// Only the API server's cache is indexed by node; etcd would read every pod.
		onNode = r.Node.Name
		options = metav1.ListOptions{ResourceVersion: "0", FieldSelector: kube.OnNode(onNode)}
	}
	update, err := w.client.List(ctx, r.Resource, options)
	if err != nil {
		return err
	}
	if update.OnNode = onNode; onNode != "" {
		update.Asked = time.Time{}
	}
	r.Update = &update
	return nil
}

func (w *Writer) listServices(ctx context.Context, r *action.Result) error {
	r.Selectors = map[string][]labels.Selector{}
	for page := (metav1.ListOptions{Limit: sampleSize}); ; {
		var list v1.ServiceList
		if err := w.client.Core.Get().MaxRetries(0).Timeout(kube.RequestTimeout).Resource("services").VersionedParams(&page, scheme.ParameterCodec).Do(ctx).Into(&list); err != nil {
			return err
		}
		for _, service := range list.Items {
			if len(service.Spec.Selector) > 0 {
				r.Selectors[service.Namespace] = append(r.Selectors[service.Namespace], labels.SelectorFromValidatedSet(service.Spec.Selector))
			}
		}
		if page.Continue = list.Continue; page.Continue == "" {
			return nil
		}
		if err := w.client.AwaitRateLimit(ctx); err != nil {
			return err
		}
	}
}

// sampleNodes reads the versions of one page of nodes, another each time.
func (w *Writer) sampleNodes(ctx context.Context, r *action.Result) error {
	page, err := w.client.Metadata.Resource(v1.SchemeGroupVersion.WithResource("nodes")).
		List(ctx, metav1.ListOptions{Limit: sampleSize, Continue: w.sampleFrom})
	if w.sampleFrom = ""; err != nil {
		return err
	}
	w.sampleFrom = page.Continue
	r.Update = &kube.Update{Resource: kube.Nodes, Source: kube.Fetched}
	for i := range page.Items {
		r.Update.Newest = max(r.Update.Newest, kube.ParseVersion(page.Items[i].ResourceVersion))
	}
	return nil
}

func (w *Writer) readRecord(ctx context.Context, name string) (*v1.ConfigMap, error) {
	record := &v1.ConfigMap{}
	return record, w.client.Core.Get().MaxRetries(0).Namespace(w.home.Namespace).Resource("configmaps").Name(name).Do(ctx).Into(record)
}

func (w *Writer) readPause(ctx context.Context, r *action.Result) error {
	reading, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	var scoped sync.WaitGroup
	defer scoped.Wait()
	scoped.Go(func() { r.Scoped = w.readScopedPauses(ctx) })
	record, err := w.readRecord(reading, w.home.PauseName())
	switch classify(err) {
	case action.OK:
		r.Pause, r.Malformed = records.ReadPause(record, time.Now())
	case action.Failed, action.Lost:
		r.OthersAnswer = w.leasesAnswer(ctx)
	}
	return err
}

func (w *Writer) leasesAnswer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if w.client.AwaitRateLimit(ctx) != nil {
		return false
	}
	// Not a list, which a busy server sheds first. That there is no such Lease is an answer too.
	outcome := classify(w.client.Get(kube.Leases).Name(w.home.Name).Do(ctx).Error())
	return outcome == action.OK || outcome == action.Missing
}

func (w *Writer) readStatus(ctx context.Context, r *action.Result) error {
	record, err := w.readRecord(ctx, w.home.StatusName())
	if err == nil {
		r.Recorded, r.Malformed = records.ReadStatus(record)
	}
	return err
}

func (w *Writer) readHistory(ctx context.Context, r *action.Result) error {
	record, err := w.readRecord(ctx, w.home.HistoryName())
	if err == nil {
		r.StoredHistory, r.Malformed = records.ReadHistory(record)
	}
	return err
}
