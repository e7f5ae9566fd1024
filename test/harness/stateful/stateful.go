// Package stateful runs a StatefulSet with a ReadWriteOnce CSI volume. The real kube-controller-manager
// makes its pods and attachments; this package stands in for the attacher and the kubelets' part.
package stateful

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Set follows the StatefulSet. It is safe for concurrent use.
type Set struct {
	client kubernetes.Interface
	// candidates are the nodes to which it binds the pod itself; none where a scheduler runs.
	candidates []string

	mu    sync.Mutex
	lives []Life
}

// Start creates the StatefulSet, and serves it until ctx ends.
func Start(ctx context.Context, cp *controlplane.ControlPlane, bindTo ...string) (*Set, error) {
	s := &Set{client: cp.Client, candidates: bindTo}
	go wait.UntilWithContext(ctx, s.tend, 50*time.Millisecond)
	return s, harness.Apply(ctx, cp.Config, []byte(manifest))
}

// Await returns the life of the nth pod, counted from 0, once that has started.
func (s *Set) Await(ctx context.Context, n int) (life Life, err error) {
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		life = s.Life(n)
		return !life.Started.IsZero(), nil
	})
	return life, err
}

// Life returns what is known of the nth pod so far.
func (s *Set) Life(n int) (life Life) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < len(s.lives) {
		life = s.lives[n]
	}
	return life
}

// tend ignores errors, because the next round tries again.
func (s *Set) tend(ctx context.Context) {
	attachedTo := s.attach(ctx)
	pod, err := s.client.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, Pod, metav1.GetOptions{})
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lives) == 0 || s.lives[len(s.lives)-1].UID != pod.UID {
		s.lives = append(s.lives, Life{UID: pod.UID, Created: time.Now()})
	}
	switch life, seen := &s.lives[len(s.lives)-1], time.Now(); {
	case pod.Spec.NodeName == "":
		s.bind(ctx, pod)
	case life.Started.IsZero() && slices.Equal(attachedTo, []string{pod.Spec.NodeName}) && s.start(ctx, pod) == nil:
		life.Node, life.Started = pod.Spec.NodeName, seen
	}
}

// attach returns the nodes to which the volume is attached.
func (s *Set) attach(ctx context.Context) (nodes []string) {
	attachments := s.client.StorageV1().VolumeAttachments()
	list, err := attachments.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, attachment := range list.Items {
		if attachment.Status.Attached {
			nodes = append(nodes, attachment.Spec.NodeName)
		} else {
			attachment.Status.Attached = true
			_, _ = attachments.UpdateStatus(ctx, &attachment, metav1.UpdateOptions{})
		}
	}
	return nodes
}

func (s *Set) bind(ctx context.Context, pod *corev1.Pod) {
	for _, name := range s.candidates {
		if node, err := s.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil && objects.Untainted(node) {
			_ = s.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: name},
			}, metav1.CreateOptions{})
			return
		}
	}
}

// start reports the volume as mounted, which is what keeps it on a dead node, and the pod as running.
func (s *Set) start(ctx context.Context, pod *corev1.Pod) error {
	if _, err := s.client.CoreV1().Nodes().PatchStatus(ctx, pod.Spec.NodeName, []byte(`{"status":{"volumesInUse":["kubernetes.io/csi/disks.example.com^disk"]}}`)); err != nil {
		return err
	}
	pod.Status = objects.Pod(pod.Name, pod.Spec.NodeName).Status
	_, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
