package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// RequestTimeout bounds one read of one object.
const RequestTimeout = 10 * time.Second

// Client makes requests for the watched resources. It neither throttles nor
// retries: its callers know better whether a request is still wanted.
type Client struct {
	Core         rest.Interface
	Metadata     metadata.Interface
	coordination rest.Interface
	limiter      *rate.Limiter
	policies     atomic.Pointer[Policies]
}

// NewClient returns a Client, and makes no request. limiter is the rate limit that the whole process shares.
func NewClient(config *rest.Config, limiter *rate.Limiter) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.RateLimiter = nil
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
	return &Client{
		Core:         core.RESTClient(),
		Metadata:     metadataClient,
		coordination: coordination.RESTClient(),
		limiter:      limiter,
	}, nil
}

// AwaitRateLimit waits until a request may be sent. Call it before
// each request that the engine has not counted, such as a list's second page.
func (c *Client) AwaitRateLimit(ctx context.Context) error { return c.limiter.Wait(ctx) }

// SpendToken counts a request that cannot wait for the rate limit, at the expense of the next.
func (c *Client) SpendToken() { c.limiter.Reserve() }

// Get starts a GET request for a resource.
func (c *Client) Get(resource Resource) *rest.Request {
	if resource == Leases {
		return c.coordination.Get().MaxRetries(0).Namespace(v1.NamespaceNodeLease).Resource(resource.String())
	}
	return c.Core.Get().MaxRetries(0).Resource(resource.String())
}

// RetryAfter returns how long an error asks us to wait, up to a minute, or 0 if it does not.
func RetryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	if apierrors.IsTooManyRequests(err) {
		// client-go drops the header where a proxy answers with a Status of its own.
		seconds = max(seconds, 1)
	}
	return time.Duration(min(seconds, 60)) * time.Second
}

// Trim cuts a Node, a Lease or a Pod down to the fields that decisions use.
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
