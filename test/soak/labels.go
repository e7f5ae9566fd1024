package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

const (
	poolKey, rackKey = "soak.test/pool", "soak.test/rack"
	// The counts of zones, pools and racks share no factor, so that each cuts across the others.
	rackCount = 10
)

var pools = []string{"edge", "spot", "gpu", "metal", "metal", "plain", "plain"}

func pool(name string) observer.Label { return observer.Label{Key: poolKey, Value: name} }

func rack(i int) observer.Label { return observer.Label{Key: rackKey, Value: strconv.Itoa(i)} }

// labelsOf returns a node's pool and rack, unless relabelNode has it. Degradable nodes
// have neither, because they are starved to just inside the flag's grace period.
func (s *soak) labelsOf(node string) []observer.Label {
	i := slices.Index(s.allNodes(), node)
	if i < degradableCount {
		return nil
	}
	return []observer.Label{pool(pools[i%len(pools)]), rack(i % rackCount)}
}

func (s *soak) newNode(name string) *corev1.Node {
	node := objects.Node(name, s.zoneOf(name))
	node.Status.NodeInfo.SystemUUID = objects.SystemUUID(name)
	for _, label := range s.labelsOf(name) {
		node.Labels[label.Key] = label.Value
	}
	return node
}

// someWith returns up to count of the mortal nodes that began with a label.
func (s *soak) someWith(d dice, label observer.Label, count int) []string {
	nodes := slices.DeleteFunc(s.mortalNodes(), func(node string) bool { return !slices.Contains(s.labelsOf(node), label) })
	return someOf(d, nodes, min(count, len(nodes)))
}

// relabelNode moves a node to another pool or rack and back, by preference while the manager is at work on it.
func (s *soak) relabelNode(ctx context.Context, d dice) error {
	node, length := s.likelySilentNode(d), d.seconds(1, 16)
	label := oneOf(d, pool(oneOf(d, pools...)), pool(oneOf(d, pools...)), rack(d.IntN(rackCount)))
	s.fault("node relabelled", "%s with %v for %v", node, label, length)
	if err := s.setLabels(ctx, node, label); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	return s.setLabels(ctx, node, s.labelsOf(node)...)
}

func (s *soak) setLabels(ctx context.Context, node string, labels ...observer.Label) error {
	return persist(ctx, func() error {
		for _, label := range labels {
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, label.Key, label.Value)
			if _, err := s.cp.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
