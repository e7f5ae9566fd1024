package stateful

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// volumeInUse is how a kubelet reports the volume as mounted, which is what keeps it on a dead node.
const volumeInUse = `{"status":{"volumesInUse":["kubernetes.io/csi/disks.example.com^disk"]}}`

// sync does one round of the work of the attacher, the scheduler and the pod's kubelet.
// It ignores errors, because the next round tries again.
func (s *Set) sync(ctx context.Context) {
	attachedTo := s.attach(ctx)
	pod, err := s.client.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, Pod, metav1.GetOptions{})
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := time.Now()
	life := s.lifeOf(pod, seen)
	node := pod.Spec.NodeName
	if node == "" {
		_ = s.bind(ctx, pod)
		return
	}
	hasVolume := slices.Equal(attachedTo, []string{node})
	if life.started() || !hasVolume {
		return
	}
	if err := s.startPod(ctx, pod); err != nil {
		return
	}
	life.Node = node
	life.Started = seen
}

// lifeOf returns the record of a pod, and begins one for a pod that is new.
func (s *Set) lifeOf(pod *corev1.Pod, seen time.Time) *Life {
	isNew := len(s.lives) == 0 || s.lives[len(s.lives)-1].UID != pod.UID
	if isNew {
		s.lives = append(s.lives, Life{UID: pod.UID, Created: seen})
	}
	return &s.lives[len(s.lives)-1]
}

// attach grants each new attachment, and returns the nodes to which the volume was attached before.
func (s *Set) attach(ctx context.Context) []string {
	attachments := s.client.StorageV1().VolumeAttachments()
	list, err := attachments.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var nodes []string
	for _, attachment := range list.Items {
		if attachment.Status.Attached {
			nodes = append(nodes, attachment.Spec.NodeName)
			continue
		}
		attachment.Status.Attached = true
		_, _ = attachments.UpdateStatus(ctx, &attachment, metav1.UpdateOptions{})
	}
	return nodes
}

// bind puts the pod on the first candidate that has no taint, if there is one.
func (s *Set) bind(ctx context.Context, pod *corev1.Pod) error {
	for _, name := range s.candidates {
		node, err := s.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil || !objects.Untainted(node) {
			continue
		}
		binding := &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: name},
		}
		return s.client.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
	}
	return nil
}

// startPod reports the volume as mounted, and the pod as running.
func (s *Set) startPod(ctx context.Context, pod *corev1.Pod) error {
	if _, err := s.client.CoreV1().Nodes().PatchStatus(ctx, pod.Spec.NodeName, []byte(volumeInUse)); err != nil {
		return err
	}
	pod.Status = objects.Pod(pod.Name, pod.Spec.NodeName).Status
	_, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
