package leaderelection

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// announce posts the event that Kubernetes' own components post on winning. client-go would repeat
// that event at each restart of its elector, and its recorder goes on writing after the term.
func (e *Elector) announce(ctx context.Context) {
	if e.config.Events == nil {
		return
	}
	err := e.postEvent(ctx)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).V(2).Info("Could not post the LeaderElection event", "err", err)
	}
}

func (e *Elector) postEvent(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.requestTimeout())
	defer cancel()
	// kubectl describe finds an object's events by its UID, so the Lease must be read.
	lease, err := e.leases().Get(ctx, e.config.Election.ResourceName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !e.Holds() {
		return nil
	}
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: lease.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: coordinationv1.SchemeGroupVersion.String(),
			Kind:       "Lease",
			Namespace:  lease.Namespace,
			Name:       lease.Name,
			UID:        lease.UID,
		},
		Type:           corev1.EventTypeNormal,
		Reason:         "LeaderElection",
		Message:        e.config.Identity + " became leader",
		Source:         corev1.EventSource{Component: lease.Name},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, err = e.config.Events.Events(lease.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}
