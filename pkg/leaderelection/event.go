package leaderelection

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// announce posts the event that Kubernetes' own components post on winning. client-go would repeat
// it at each restart of its elector, and its recorder goes on writing after the term.
func (e *Elector) announce(ctx context.Context) error {
	if e.config.Events == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.requestTimeout())
	defer cancel()
	// kubectl describe finds an object's events by its UID.
	lease, err := e.config.Client.Leases(e.config.Election.ResourceNamespace).Get(ctx, e.config.Election.ResourceName, metav1.GetOptions{})
	if err != nil || !e.Holds() {
		return err
	}
	now := metav1.Now()
	_, err = e.config.Events.Events(lease.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: lease.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Namespace: lease.Namespace, Name: lease.Name, UID: lease.UID,
		},
		Type: corev1.EventTypeNormal, Reason: "LeaderElection", Message: e.config.Identity + " became leader",
		Source: corev1.EventSource{Component: lease.Name}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	return err
}
