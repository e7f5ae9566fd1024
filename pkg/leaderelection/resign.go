package leaderelection

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// A standby writes nothing, so a leader that wants to resign must ask whether there is one.
// The question and the answer are annotations of the Lease, which stay there for a few seconds.
const (
	// seekingAnnotation has the machine of the leader that asks.
	seekingAnnotation = "node-lifecycle-manager.io/seeking-successor"
	// successorAnnotation has the identity of a standby that answers.
	successorAnnotation = "node-lifecycle-manager.io/successor"

	answerTimeout = 3 * time.Second
	answerPeriod  = 200 * time.Millisecond
)

var (
	// ErrResigned is what Run returns after a Resign that has succeeded.
	ErrResigned = errors.New("resigned in favour of a standby")
	// ErrNoSuccessor is what Resign returns if no standby answers.
	ErrNoSuccessor = errors.New("no standby runs on another machine")
)

// Resign ends the term if a standby runs on another machine. Otherwise the term goes on.
func (e *Elector) Resign(ctx context.Context) error {
	if err := e.setQuestion(ctx, e.config.Host); err != nil {
		return err
	}
	answerErr := wait.PollUntilContextTimeout(ctx, answerPeriod, answerTimeout, false, e.hasSuccessor)
	if err := e.setQuestion(ctx, ""); err != nil {
		return err
	}
	if answerErr != nil {
		return ErrNoSuccessor
	}
	select {
	case e.resigned <- struct{}{}:
	default: // The term is ending already.
	}
	return nil
}

// setQuestion asks for a successor, or with no host ceases to. Either removes an earlier answer.
func (e *Elector) setQuestion(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, e.requestTimeout())
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := e.leases().Get(ctx, e.config.Election.ResourceName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ptr.Deref(lease.Spec.HolderIdentity, "") != e.config.Identity {
			return ErrLost
		}
		delete(lease.Annotations, successorAnnotation)
		delete(lease.Annotations, seekingAnnotation)
		if host != "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, seekingAnnotation, host)
		}
		_, err = e.leases().Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
}

func (e *Elector) hasSuccessor(ctx context.Context) (bool, error) {
	lease, err := e.leases().Get(ctx, e.config.Election.ResourceName, metav1.GetOptions{})
	return err == nil && metav1.HasAnnotation(lease.ObjectMeta, successorAnnotation), nil
}

// offerToSucceed answers a leader on another machine that asks for a successor. If the answer loses a
// race with another write, that write's own event brings the question again.
func (e *Elector) offerToSucceed(ctx context.Context, lease *coordinationv1.Lease) {
	host, asks := lease.Annotations[seekingAnnotation]
	answered := metav1.HasAnnotation(lease.ObjectMeta, successorAnnotation)
	if !asks || answered || e.config.RunsOn == nil || e.config.RunsOn(host) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, e.requestTimeout())
	defer cancel()
	answer := lease.DeepCopy()
	answer.Annotations[successorAnnotation] = e.config.Identity
	if _, err := e.leases().Update(ctx, answer, metav1.UpdateOptions{}); err != nil {
		klog.FromContext(ctx).V(2).Info("Could not offer to take over", "err", err)
	}
}
