package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
)

// policyPeriod lets a change apply within 10 s even if it takes two looks.
const policyPeriod = 3 * time.Second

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
		return a.UID == b.UID && a.ResourceVersion == b.ResourceVersion
	})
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
	switch err := c.getPolicyPath(ctx, "", &discovered); {
	case apierrors.IsNotFound(err), err == nil && !slices.ContainsFunc(discovered.APIResources, func(r metav1.APIResource) bool { return r.Name == api.Resource.Resource }):
		return Policies{}, false
	case err != nil:
		return Policies{Err: err}, true
	case !mayBeServed:
		return c.LookAtPolicies(ctx, true)
	}
	return look, true
}

// decodedPolicies spares a list that has not changed most of its cost.
type decodedPolicies struct {
	text  json.RawMessage
	items []api.NodeLifecyclePolicy
}

func (c *Client) listPolicies(ctx context.Context) Policies {
	var list struct {
		Items json.RawMessage `json:"items"`
	}
	if err := c.getPolicyPath(ctx, api.Resource.Resource, &list); err != nil {
		return Policies{Err: err}
	}
	decoded := c.policies.Load()
	if decoded == nil || !bytes.Equal(decoded.text, list.Items) {
		decoded = &decodedPolicies{text: list.Items}
		if err := json.Unmarshal(list.Items, &decoded.items); err != nil {
			return Policies{Err: err}
		}
		c.policies.Store(decoded)
	}
	return Policies{Items: decoded.items}
}

func (c *Client) getPolicyPath(ctx context.Context, resource string, into any) error {
	if err := c.AwaitBudget(ctx); err != nil {
		return err
	}
	answer := c.Core.Get().MaxRetries(0).Timeout(RequestTimeout).SetHeader("Accept", runtime.ContentTypeJSON).
		AbsPath("/apis", api.Resource.Group, api.Resource.Version, resource).Do(ctx)
	body, err := answer.Raw()
	if err != nil {
		// Unlike err, this has the API server's own words.
		return answer.Error()
	}
	return json.Unmarshal(body, into)
}
