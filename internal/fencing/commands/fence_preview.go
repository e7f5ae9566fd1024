package commands

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// errUnconfirmed ends a preview, so that no script takes one for a release.
var errUnconfirmed = errors.New("nothing is done: this command switches nothing off; " +
	"once you have seen that the power is off, add --confirmed-off")

// PreviewFence shows what ConfirmOff would delete, and what speaks against it. It writes nothing.
func (o *Operator) PreviewFence(ctx context.Context, request FenceRequest) error {
	suspects, err := o.lookAtAll(ctx, request)
	if err != nil {
		return err
	}
	report, err := o.Read(ctx)
	if err != nil {
		return err
	}
	if err := o.listPods(ctx, request.Nodes, report, "would"); err != nil {
		return err
	}

	var alive, poweredOn []string
	for _, s := range suspects {
		machine := report.Machine(s.node.Name)
		if s.judgeSilence(report) == heard {
			alive = append(alive, s.node.Name)
		} else if machine.Power == records.PowerOn && !machine.Flaw.Disqualifies() {
			poweredOn = append(poweredOn, s.node.Name)
		}
	}
	if len(alive) > 0 {
		o.Say("Still sending heartbeats, so not off: " + table.Some(alive, namesInLine) + ".")
	}
	if len(poweredOn) > 0 {
		o.Say("Silent, but the fence device says On: " + table.Some(poweredOn, namesInLine) + ".")
	}
	if !report.Leading {
		o.Say("No manager is leading, and only a leader can fence.")
	}
	return errUnconfirmed
}

// listPods says which pods a release takes. The verb is "will" or "would".
func (o *Operator) listPods(ctx context.Context, nodes []string, report *status.Report, verb string) error {
	var going []string
	for _, node := range nodes {
		// Version "0" reads from the API server's cache, which unlike etcd is indexed by node.
		onNode := metav1.ListOptions{FieldSelector: kube.OnNode(node), ResourceVersion: "0"}
		pods, err := o.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
		if err != nil {
			return fmt.Errorf("listing the pods of %s: %w", node, err)
		}
		for i := range pods.Items {
			if line := describeIfGoing(kube.TrimPod(&pods.Items[i])); line != "" {
				going = append(going, line)
			}
		}
	}
	switch {
	case len(going) == 0:
		o.Say("No pod has to go.")
	case report.HasLeadersStatus() && !report.Settings.TaintEviction:
		o.Say("kube-controller-manager " + verb + " delete these pods:")
	default:
		o.Say("These pods " + verb + " be deleted by force:")
	}
	for _, line := range going {
		o.Say("  " + line)
	}
	return nil
}

// describeIfGoing returns "" for a pod that a release leaves.
func describeIfGoing(pod *kube.Pod) string {
	takes, after := plan.ReleaseTakes(pod)
	if !takes {
		return ""
	}
	line := pod.Key() + " on " + pod.Node
	if pod.Stateful {
		line += ", of a StatefulSet"
	}
	if after > 0 {
		line += fmt.Sprintf(", after its toleration of %v", after)
	}
	return line
}
