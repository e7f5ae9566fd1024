package daemon

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/leases"
)

// pod is the fields that say whether a pod needs a release in order to move.
type pod struct {
	Metadata struct {
		UID             string
		OwnerReferences []owner
	}
	Spec struct {
		Tolerations []toleration
		Volumes     []volume
	}
	Status struct{ Phase string }
}

type owner struct{ Kind string }

type volume struct{ PersistentVolumeClaim, Ephemeral *struct{} }

type toleration struct {
	Key, Operator, Value, Effect string
	TolerationSeconds            *int64
}

// outlastsRelease reports whether a toleration keeps its pod on a node that is out of service.
func (t toleration) outlastsRelease() bool {
	key := t.Key == "" || t.Key == "node.kubernetes.io/out-of-service"
	value := t.Operator == "Exists" || t.Value == "nodeshutdown"
	effect := t.Effect == "" || t.Effect == "NoExecute"
	return key && value && effect && t.TolerationSeconds == nil
}

// needsRelease reports whether a release would free the pod, and nothing else would let it move.
// A static pod can have neither such an owner nor a claim.
func (p pod) needsRelease() bool {
	finished := p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed"
	if finished || slices.ContainsFunc(p.Spec.Tolerations, toleration.outlastsRelease) {
		return false
	}
	hasClaim := func(v volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }
	stateful := slices.Contains(p.Metadata.OwnerReferences, owner{Kind: "StatefulSet"})
	return stateful || slices.ContainsFunc(p.Spec.Volumes, hasClaim)
}

// followPods tells the agent whether its node has such a pod. During an outage the last answer stands.
func (k *recordKeeper) followPods(ctx context.Context) {
	source := leases.Source[pod]{
		REST:  k.watches.REST,
		Path:  "/api/v1/pods",
		Query: url.Values{"fieldSelector": {"spec.nodeName=" + k.Node}},
		// Without this, older API servers would read every pod of the cluster from etcd.
		MayBeStale: true,
	}
	needy := map[string]bool{}
	source.Follow(ctx, func(event leases.Event[pod]) {
		if event.Complete {
			clear(needy)
		}
		for _, p := range event.Objects {
			delete(needy, p.Metadata.UID)
			if !event.Gone && p.needsRelease() {
				needy[p.Metadata.UID] = true
			}
		}
		k.tell(func(time.Duration) { k.agent.SetNeeded(len(needy) > 0) })
	}, k.logFailure)
}
