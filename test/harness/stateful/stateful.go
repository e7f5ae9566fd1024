// Package stateful runs a StatefulSet with a ReadWriteOnce CSI volume. The real kube-controller-manager
// makes its pods and attachments; this package stands in for the attacher and the kubelets' part.
package stateful

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// Pod is the name of the one pod.
const Pod = "database-0"

const manifest = `
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disks.example.com}, spec: {attachRequired: true}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: default, name: data-database-0}
  csi: {driver: disks.example.com, volumeHandle: disk}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: default}
spec:
  serviceName: database
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      containers: [{name: app, image: example.invalid/app, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: disk, resources: {requests: {storage: 1Gi}}}
`

// Controllers is the part of kube-controller-manager that a failover needs.
const Controllers = "--controllers=statefulset,attachdetach,persistentvolume-binder,podgc"

// Node returns a node that takes pods and volumes.
func Node(name, zone string) *corev1.Node {
	node := objects.Node(name, zone)
	node.Annotations = map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	return node
}

// Life is when one pod of the StatefulSet was first seen to exist, and to be bound with its volume attached.
type Life struct {
	UID              types.UID
	Node             string
	Created, Started time.Time
}

func (l Life) started() bool { return !l.Started.IsZero() }

// Set follows the StatefulSet. It is safe for concurrent use.
type Set struct {
	client kubernetes.Interface
	// candidates are the nodes to which it binds the pod itself; none where a scheduler runs.
	candidates []string

	mu    sync.Mutex
	lives []Life
}

// Start creates the StatefulSet, and serves it until ctx ends. Each pod is bound to the first node of
// bindTo that has no taint. Give none where a scheduler runs.
func Start(ctx context.Context, cp *controlplane.ControlPlane, bindTo ...string) (*Set, error) {
	s := &Set{client: cp.Client, candidates: bindTo}
	go wait.UntilWithContext(ctx, s.sync, 50*time.Millisecond)
	return s, harness.Apply(ctx, cp.Config, []byte(manifest))
}

// Await returns the life of the nth pod, counted from 0, once that has started.
// If ctx ends first, it returns what is known so far beside the error.
func (s *Set) Await(ctx context.Context, n int) (Life, error) {
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		return s.Life(n).started(), nil
	})
	return s.Life(n), err
}

// Life returns what is known of the nth pod so far.
func (s *Set) Life(n int) Life {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n >= len(s.lives) {
		return Life{}
	}
	return s.lives[n]
}
