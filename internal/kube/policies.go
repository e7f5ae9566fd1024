package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

const (
	// policyPeriod lets a change apply within 10 s even if it takes two reads.
	policyPeriod = 3 * time.Second
	// metadataOnly ends in JSON, in which an error may have to come.
	metadataOnly = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		runtime.ContentTypeJSON
)

// Policies is one read of the policies. There are none where the CRD is not installed.
type Policies struct {
	Items []api.NodeLifecyclePolicy
	// Err says that the read failed, which never means that there are none.
	Err error
}

// FollowPolicies delivers the policies whenever they change, until ctx ends. It polls: they
// are few and small, and a poll can neither stall unseen nor miss the CRD's coming and going.
func (c *Client) FollowPolicies(ctx context.Context, deliver func(Policies)) {
	var delivered *Policies
	hadPolicies := false
	wasServed := true
	for ctx.Err() == nil {
		read, served := c.ReadPolicies(ctx, wasServed)
		// An API server that has just started may deny the CRD for a moment, so its going takes two reads.
		justVanished := hadPolicies && wasServed && !served
		isNews := delivered == nil || !delivered.same(read)
		if isNews && !justVanished {
			deliver(read)
			delivered = &read
			if read.Err == nil {
				hadPolicies = len(read.Items) > 0
			}
		}
		wasServed = served
		if read.Err != nil {
			sleep(ctx, max(retryDelay, RetryAfter(read.Err)))
		} else {
			sleep(ctx, policyPeriod)
		}
	}
}

func (p Policies) same(other Policies) bool {
	samePolicy := func(a, b api.NodeLifecyclePolicy) bool { return sameVersion(&a.ObjectMeta, &b.ObjectMeta) }
	return fmt.Sprint(p.Err) == fmt.Sprint(other.Err) && slices.EqualFunc(p.Items, other.Items, samePolicy)
}

func sameVersion(a, b *metav1.ObjectMeta) bool {
	return a.UID == b.UID && a.ResourceVersion == b.ResourceVersion
}

// ReadPolicies reads the policies. Only discovery, which needs no right, may say that the CRD is not served.
// The caller's guess says which request goes first, so that one is usually enough.
func (c *Client) ReadPolicies(ctx context.Context, probablyServed bool) (read Policies, served bool) {
	if !probablyServed {
		served, err := c.discoverPolicies(ctx)
		if err != nil || !served {
			return Policies{Err: err}, served
		}
	}
	items, listErr := c.listPolicies(ctx)
	if listErr == nil {
		return Policies{Items: items}, true
	}
	served, err := c.discoverPolicies(ctx)
	if err != nil || !served {
		return Policies{Err: err}, served
	}
	return Policies{Err: listErr}, true
}

// discoverPolicies reports whether the CRD is served. After an error it may be, so the answer is then true.
func (c *Client) discoverPolicies(ctx context.Context) (bool, error) {
	body, err := c.getPolicyPath(ctx, "", runtime.ContentTypeJSON)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return true, err
	}
	var discovered metav1.APIResourceList
	if err := json.Unmarshal(body, &discovered); err != nil {
		return true, err
	}
	isPolicies := func(r metav1.APIResource) bool { return r.Name == api.Resource.Resource }
	return slices.ContainsFunc(discovered.APIResources, isPolicies), nil
}

func (c *Client) listPolicies(ctx context.Context) ([]api.NodeLifecyclePolicy, error) {
	// Their metadata costs a fraction to decode, and tells whether any has changed.
	if known := c.policies.Load(); known != nil {
		metadata, err := c.getPolicyPath(ctx, api.Resource.Resource, metadataOnly)
		if err != nil {
			return nil, err
		}
		if known.matches(metadata) {
			return known.Items, nil
		}
	}
	body, err := c.getPolicyPath(ctx, api.Resource.Resource, runtime.ContentTypeJSON)
	if err != nil {
		return nil, err
	}
	var list api.NodeLifecyclePolicyList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	c.policies.Store(&Policies{Items: list.Items})
	return list.Items, nil
}

// matches reports whether a list of metadata shows these very policies. An answer in any other form, which a
// gateway may give, counts as a change.
func (p Policies) matches(metadata []byte) bool {
	var list metav1.PartialObjectMetadataList
	if err := runtime.DecodeInto(metascheme.Codecs.UniversalDeserializer(), metadata, &list); err != nil {
		return false
	}
	return slices.EqualFunc(p.Items, list.Items, func(a api.NodeLifecyclePolicy, b metav1.PartialObjectMetadata) bool {
		return sameVersion(&a.ObjectMeta, &b.ObjectMeta)
	})
}

func (c *Client) getPolicyPath(ctx context.Context, resource, accept string) ([]byte, error) {
	if err := c.AwaitRateLimit(ctx); err != nil {
		return nil, err
	}
	answer := c.Core.Get().MaxRetries(0).Timeout(RequestTimeout).SetHeader("Accept", accept).
		AbsPath("/apis", api.Resource.Group, api.Resource.Version, resource).Do(ctx)
	body, err := answer.Raw()
	if err != nil {
		// Unlike err, this has the API server's own words.
		return nil, answer.Error()
	}
	return body, nil
}
