package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

const (
	brokenNode   = "b-2"
	gpuUnhealthy = "GPUUnhealthy"
	repairPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: gpu}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: ` + brokenNode + `}}
  conditions: [{type: ` + gpuUnhealthy + `, status: "True", for: 1s, action: Repair}]
  repair: {healthyFor: 2s, steps: [{action: Reboot}, {action: Reboot}]}`
)

func (s *stage) nodeIsRepaired(ctx context.Context) error {
	s.announce("Opt-in: a policy has %s repaired. Its GPU fails, and a reboot will cure that.", brokenNode)
	job := objects.Pod("training", brokenNode)
	job.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "training", UID: "training", Controller: new(true)},
	}
	if err := s.addPod(ctx, job); err != nil {
		return err
	}
	s.bmc.Set(brokenNode, func(system *bmc.System) { system.OnReset = s.switchBrokenNode })
	s.fleet.Kubelet(brokenNode).SetCondition(gpuUnhealthy, corev1.ConditionTrue)

	for i, request := range []string{"asked to shut down", "switched on"} {
		received := func() bool { return len(s.bmc.Get(brokenNode).Resets) > i }
		if err := s.await(ctx, "the machine to be "+request, received); err != nil {
			return err
		}
		s.printChange(recorder.Change{At: time.Now(), Object: "machine/" + brokenNode, What: request + " through its BMC"})
	}
	return s.awaitNode(ctx, brokenNode, func(node *corev1.Node) bool {
		return objects.Untainted(node) && objects.NodeCondition(node, "UnderRepair").Status == ""
	})
}

// switchBrokenNode is what a change of its power does to the broken node.
func (s *stage) switchBrokenNode(on bool) {
	kubelet := s.fleet.Kubelet(brokenNode)
	if !on {
		kubelet.Silence()
		return
	}
	kubelet.SetCondition(gpuUnhealthy, corev1.ConditionFalse)
	kubelet.Boot()
}
