package commands

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
)

const (
	// usualInterval stands in for that of a node whose Lease does not say.
	usualInterval = 10 * time.Second
	// releaseTimeout outlasts the slowest answer of a fence device.
	releaseTimeout = time.Minute
)

// ConfirmOff gives an operator's confirmation that a machine is off. It returns nil only once the node is released.
// force overrides a device that says On, and a kubelet that answers.
func (o *Operator) ConfirmOff(ctx context.Context, name string, force bool) error {
	seen, err := o.look(ctx, name)
	if err != nil {
		return err
	}
	report, err := o.readLeader(ctx)
	if err != nil {
		return err
	}
	confirmation := records.Confirmation{Order: o.newOrder(ctx, seen.node), LastHeartbeatTime: seen.node.Heartbeat, Force: force}
	if seen.lease != nil {
		confirmation.LeaseRenewTime = seen.lease.Renewed
	}
	if err := o.ensureSilent(ctx, seen, confirmation, report); err != nil {
		return err
	}
	if err := o.listPods(ctx, name, report); err != nil {
		return err
	}
	if err := o.editOrders(ctx, func(orders records.Orders) { orders.Confirmations[name] = confirmation }); err != nil {
		return err
	}
	o.Say("Recorded that " + name + " is off, until its next heartbeat.")
	return o.awaitRelease(ctx, name, confirmation)
}

// ensureSilent has two sources: the node's own timestamps, whose clock may be wrong, and the
// leader's status, which may be old. Unless they agree, it listens for itself.
func (o *Operator) ensureSilent(ctx context.Context, seen sighting, confirmation records.Confirmation, report *status.Report) error {
	name := seen.node.Name
	needed := 2 * usualInterval
	if seen.lease != nil && seen.lease.Interval > 0 {
		needed = 2 * seen.lease.Interval
	}
	refusal := fmt.Errorf("nothing is done: node %s has not been silent for two renewal intervals (%v)", name, needed)
	age := report.Now.Sub(kube.Later(confirmation.LeaseRenewTime, confirmation.LastHeartbeatTime))
	leaderAgrees := slices.ContainsFunc(report.Nodes, func(n records.TroubledNode) bool {
		return n.Name == name && !n.SilentSince.IsZero() && report.Now.Sub(n.SilentSince) >= needed
	})
	if age >= needed && leaderAgrees {
		return nil
	}
	if age.Abs() < needed && !leaderAgrees {
		return refusal
	}

	o.Say(fmt.Sprintf("Listening for a heartbeat for %v.", needed))
	end := time.Now().Add(needed)
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		over := time.Now().After(end)
		again, err := o.look(ctx, name)
		if err == nil && !confirmation.Stands(again.node, again.lease) {
			err = refusal
		}
		return over, err
	})
}

func (o *Operator) listPods(ctx context.Context, name string, report *status.Report) error {
	pods, err := o.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: kube.OnNode(name)})
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	var going []string
	for i := range pods.Items {
		pod := kube.TrimPod(&pods.Items[i])
		takes, after := plan.ReleaseTakes(pod)
		if takes && after > 0 {
			going = append(going, pod.Key()+" (once its toleration has run out)")
		} else if takes {
			going = append(going, pod.Key())
		}
	}
	switch {
	case len(going) == 0:
		o.Say("No pod has to go.")
	case !report.Settings.TaintEviction:
		o.Say("kube-controller-manager will delete these pods:")
	default:
		o.Say("These pods will be deleted by force:")
	}
	for _, pod := range going {
		o.Say("  " + pod)
	}
	return nil
}

// awaitRelease follows the leader until it has released the node, or has refused to.
func (o *Operator) awaitRelease(ctx context.Context, name string, confirmation records.Confirmation) error {
	deadline := time.Now().Add(releaseTimeout)
	var report *status.Report
	err := wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		if err := o.ensureStillStands(ctx, name, confirmation); err != nil {
			return false, err
		}
		var err error
		if report, err = o.Read(ctx); err != nil {
			return false, err
		}
		machine := report.Machine(name)
		if machine.Proof != "" && machine.Released && !machine.PodsLeft && report.VolumesReadable != nil {
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, fmt.Errorf("%s has not been released within %v, and the confirmation stands; see: node-lifecycle-manager status %s",
				name, releaseTimeout, name)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	o.Say("The leader has released it. The out-of-service taint comes off once it is empty and heard again.")
	if !*report.VolumesReadable {
		o.Warn("the manager lacks fencing's role, so it cannot tell when the node is empty, and leaves the taint on: " +
			"apply manifests/rbac-fencing.yaml")
	}
	return nil
}

// ensureStillStands fails if a heartbeat has ended the confirmation, or if the leader has refused it.
func (o *Operator) ensureStillStands(ctx context.Context, name string, confirmation records.Confirmation) error {
	seen, err := o.look(ctx, name)
	if err != nil {
		return err
	}
	if !confirmation.Stands(seen.node, seen.lease) {
		return fmt.Errorf("node %s is heard again, which ends the confirmation", name)
	}
	record, err := o.readNodeRecord(ctx, name)
	if err == nil && record.Confirmation.ID == confirmation.ID && record.Refused != "" {
		return fmt.Errorf("%s is not released: %s; if you are sure that the machine is off, add --force", name, record.Refused)
	}
	return err
}
