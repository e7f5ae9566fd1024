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
	// policyPeriod lets a change apply within 10 s even if it takes two looks.
	policyPeriod = 3 * time.Second
	// metadataOnly ends in JSON, in which an error may have to come.
	metadataOnly = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON
)

// Policies is one look at the policies. There are none where the CRD is not installed.
type Policies struct {
	Items []api.NodeLifecyclePolicy
	// Err says that the look failed, which never means that there are none.
	Err error
}

// FollowPolicies delivers the policies whenever they change, until ctx ends. It polls: they
// are few and small, and a poll can neither stall unseen nor miss the CRD's coming and going.
func (c *Client) FollowPolicies(ctx context.Context, deliver func(Policies)) {
	var last *Policies
	for mayBeServed, had := true, false; ctx.Err() == nil; {
		look, served := c.LookAtPolicies(ctx, mayBeServed)
		// An API server that has just started may deny the CRD for a moment, so look twice.
		doubtful := had && !served && mayBeServed
		if !doubtful && (last == nil || !last.same(look)) {
			last, had = &look, len(look.Items) > 0 || had && look.Err != nil
			deliver(look)
		}
		mayBeServed = served
		if look.Err != nil {
			sleep(ctx, max(retryDelay, RetryAfter(look.Err)))
		} else {
			sleep(ctx, policyPeriod)
		}
	}
}

func (p Policies) same(other Policies) bool {
	return fmt.Sprint(p.Err) == fmt.Sprint(other.Err) && slices.EqualFunc(p.Items, other.Items, func(a, b api.NodeLifecyclePolicy) bool {
		return sameVersion(&a.ObjectMeta, &b.ObjectMeta)
	})
}

func sameVersion(a, b *metav1.ObjectMeta) bool {
	return a.UID == b.UID && a.ResourceVersion == b.ResourceVersion
}

// LookAtPolicies lets discovery, which needs no right, say whether there is a CRD.
// It spares that request while lists work, and the list while there is no CRD.
func (c *Client) LookAtPolicies(ctx context.Context, mayBeServed bool) (look Policies, served bool) {
	if mayBeServed {
		if look = c.listPolicies(ctx); look.Err == nil {
			return look, true
		}
	}
	var discovered metav1.APIResourceList
	body, err := c.getPolicyPath(ctx, "", runtime.ContentTypeJSON)
	if err == nil {
		err = json.Unmarshal(body, &discovered)
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && !slices.ContainsFunc(discovered.APIResources, func(r metav1.APIResource) bool { return r.Name == api.Resource.Resource }):
		return Policies{}, false
	case err != nil:
		return Policies{Err: err}, true
	case !mayBeServed:
		return c.LookAtPolicies(ctx, true)
	}
	return look, true
}

func (c *Client) listPolicies(ctx context.Context) Policies {
	// Their metadata costs a fraction to decode, and tells whether any has changed.
	if known := c.policies.Load(); known != nil {
		metadata, err := c.getPolicyPath(ctx, api.Resource.Resource, metadataOnly)
		if err != nil {
			return Policies{Err: err}
		}
		if known.matches(metadata) {
			return *known
		}
	}
	body, err := c.getPolicyPath(ctx, api.Resource.Resource, runtime.ContentTypeJSON)
	if err != nil {
		return Policies{Err: err}
	}
	var list struct {
		Items []api.NodeLifecyclePolicy `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return Policies{Err: err}
	}
	c.policies.Store(&Policies{Items: list.Items})
	return Policies{Items: list.Items}
}

// matches takes an answer in any other form, which a gateway may give, for a change.
func (p Policies) matches(metadata []byte) bool {
	var heads metav1.PartialObjectMetadataList
	return runtime.DecodeInto(metascheme.Codecs.UniversalDeserializer(), metadata, &heads) == nil &&
		slices.EqualFunc(p.Items, heads.Items, func(item api.NodeLifecyclePolicy, head metav1.PartialObjectMetadata) bool {
			return sameVersion(&item.ObjectMeta, &head.ObjectMeta)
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
