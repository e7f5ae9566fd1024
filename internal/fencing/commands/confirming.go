// Package commands is the operator's side of fencing: it records their word that a machine is off.
package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

// usualInterval stands in for that of a node whose Lease does not say.
const usualInterval = 10 * time.Second

// Confirmer acts with the rights of whoever runs the command.
type Confirmer struct {
	*status.Reader
	// Say and Warn each take one line, which is not escaped.
	Say, Warn func(line string)
}

// sighting is a node and its Lease, which may be nil.
type sighting struct {
	node  *kube.Node
	lease *kube.Lease
}

func (s sighting) word() power.Word {
	word := power.Word{Posted: s.node.Heartbeat}
	if s.lease != nil {
		word.Renewed = s.lease.Renewed
	}
	return word
}

// ConfirmOff refuses a node that may be alive, and otherwise waits until the leader has acted.
func (c *Confirmer) ConfirmOff(ctx context.Context, name string) error {
	seen, err := c.look(ctx, name)
	if err != nil {
		return err
	}
	report, err := c.Read(ctx)
	if err != nil {
		return err
	}
	if err := c.ensureSilent(ctx, seen, report); err != nil {
		return err
	}
	if machine := report.Machine(name); machine.Power == power.On {
		c.Warn("a fence device of " + name + " said On when it was last asked")
	}
	if err := c.listPods(ctx, name, report); err != nil {
		return err
	}
	if err := c.record(ctx, seen); err != nil {
		return err
	}
	c.Say("Recorded that " + name + " is off, until its next heartbeat.")
	released, err := c.AwaitRelease(ctx, name)
	if err != nil {
		c.Warn("not confirmed: " + err.Error())
		return nil
	}
	c.Say("The leader has released it. The out-of-service taint comes off once it is empty and Ready again.")
	if !*released.VolumesReadable {
		c.Warn("the manager lacks fencing's role, so it cannot tell when the node is empty, and leaves the taint on: apply manifests/rbac-fencing.yaml")
	}
	return nil
}

func (c *Confirmer) look(ctx context.Context, name string) (seen sighting, err error) {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return seen, fmt.Errorf("reading the node: %w", err)
	}
	seen.node = kube.TrimNode(node)
	lease, err := c.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		seen.lease = kube.TrimLease(lease)
	} else if !apierrors.IsNotFound(err) {
		return seen, withCure("reading the node's Lease", err)
	}
	return seen, nil
}

func withCure(doing string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w; apply manifests/rbac-fencing.yaml, and bind its role node-lifecycle-manager:fencing-operator", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// ensureSilent has two witnesses: the node's own timestamps, whose clock may be wrong, and the
// leader's record, which may be old. Unless they agree, it watches for itself.
func (c *Confirmer) ensureSilent(ctx context.Context, seen sighting, report *status.Report) error {
	needed, word := 2*usualInterval, seen.word()
	if seen.lease != nil && seen.lease.Interval > 0 {
		needed = 2 * seen.lease.Interval
	}
	refusal := fmt.Errorf("nothing is done: node %s has not been silent for two renewal intervals (%v)", seen.node.Name, needed)
	age := report.Now.Sub(kube.Later(word.Renewed, word.Posted))
	leaderAgrees := slices.ContainsFunc(report.Nodes, func(n records.TroubledNode) bool {
		return n.Name == seen.node.Name && !n.SilentSince.IsZero() && report.Now.Sub(n.SilentSince) >= needed
	})
	switch {
	case age >= needed && leaderAgrees:
		return nil
	case age.Abs() < needed && !leaderAgrees:
		return refusal
	}
	c.Say(fmt.Sprintf("Listening for a heartbeat for %v.", needed))
	for end := time.Now().Add(needed); ; {
		over := time.Now().After(end)
		again, err := c.look(ctx, seen.node.Name)
		switch {
		case err != nil:
			return err
		case !word.Stands(again.node, again.lease):
			return refusal
		case over:
			return nil
		}
		time.Sleep(min(needed/10, time.Second))
	}
}

func (c *Confirmer) listPods(ctx context.Context, name string, report *status.Report) error {
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: kube.OnNode(name)})
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	var going []string
	for i := range pods.Items {
		switch pod := kube.TrimPod(&pods.Items[i]); {
		case pod.Mirror:
		case eviction.FirstToleration(pod.Tolerations, &taints.OutOfService) == nil:
			going = append(going, pod.Key())
		case eviction.FirstToleration(pod.Tolerations, &taints.OutOfService).TolerationSeconds != nil:
			going = append(going, pod.Key()+" (once its toleration has run out)")
		}
	}
	switch {
	case len(going) == 0:
		c.Say("No pod has to go.")
	case report.Leading && !report.Settings.TaintEviction:
		c.Say("kube-controller-manager will delete these pods:")
	default:
		c.Say("These pods will be deleted by force:")
	}
	for _, pod := range going {
		c.Say("  " + pod)
	}
	return nil
}

func (c *Confirmer) record(ctx context.Context, seen sighting) error {
	word := seen.word()
	word.By, word.At = c.Caller(ctx), c.Clock.Now().UTC().Truncate(time.Second)
	note, err := json.Marshal(word)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		UID: seen.node.UID, Annotations: map[string]string{kube.ConfirmedOff.Annotation(): string(note)},
	}})
	if err == nil {
		_, err = c.Client.CoreV1().Nodes().Patch(ctx, seen.node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: records.FieldManager})
	}
	if err != nil {
		return withCure("annotating the node", err)
	}
	return nil
}
