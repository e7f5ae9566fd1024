package cluster

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// RequestTimeout bounds one request for one object.
	RequestTimeout = 10 * time.Second
	pageTimeout    = time.Minute
)

// pageSizes keep an untrimmed page to a few megabytes, which is what sets peak memory.
var pageSizes = [ResourceCount]int64{Nodes: 250, Leases: 2500, Pods: 250}

// Client makes requests for the watched resources. It neither throttles nor
// retries: its callers know better whether a request is still wanted.
type Client struct {
	Core         rest.Interface
	Metadata     metadata.Interface
	coordination rest.Interface
	// AwaitBudget is called before each page of a list but the first.
	AwaitBudget func(context.Context) error
}

// NewClient makes no request.
func NewClient(config *rest.Config, awaitBudget func(context.Context) error) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{Core: core.RESTClient(), Metadata: metadataClient, coordination: coordination.RESTClient(), AwaitBudget: awaitBudget}, nil
}

// Get starts a GET request for a resource.
func (c *Client) Get(resource Resource) *rest.Request {
	if resource == Leases {
		return c.coordination.Get().MaxRetries(0).Namespace(v1.NamespaceNodeLease).Resource(resource.String())
	}
	return c.Core.Get().MaxRetries(0).Resource(resource.String())
}

// List reads a complete list, and trims each page before it asks for the next.
func (c *Client) List(ctx context.Context, resource Resource, options metav1.ListOptions) (Update, error) {
	update := Update{Resource: resource, Source: Listed, Asked: time.Now()}
	options.Limit = pageSizes[resource]
	for {
		page, err := c.Get(resource).VersionedParams(&options, scheme.ParameterCodec).Timeout(pageTimeout).Do(ctx).Get()
		if err != nil {
			return Update{}, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return Update{}, err
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			trimmed, err := Trim(item)
			update.Objects = append(update.Objects, trimmed)
			return err
		}); err != nil {
			return Update{}, err
		}
		if position.GetContinue() == "" {
			update.Version = ParseVersion(position.GetResourceVersion())
			return update, nil
		}
		options.Continue, options.ResourceVersion = position.GetContinue(), ""
		if err := c.AwaitBudget(ctx); err != nil {
			return Update{}, err
		}
	}
}

// Trim cuts down any of the watched kinds.
func Trim(full runtime.Object) (Object, error) {
	switch full := full.(type) {
	case *v1.Node:
		return TrimNode(full), nil
	case *coordinationv1.Lease:
		return TrimLease(full), nil
	case *v1.Pod:
		return TrimPod(full), nil
	}
	return nil, fmt.Errorf("the API server sent an unexpected %T", full)
}
