package main

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// The first nodes may be degraded and the last ones replaced, so that no two lanes fight over a kubelet.
// Those in between are the mortal nodes, which all other faults pick from.
const (
	degradableCount  = 4
	replaceableCount = 6
)

const (
	poolKey = "soak.test/pool"
	rackKey = "soak.test/rack"
)

// The counts of zones, racks and pools share no factor, so that each cuts across the others.
const (
	zoneCount = 3
	rackCount = 10
)

// pools are dealt to the nodes in turn. Each has a policy of its name, except plain.
var pools = []string{"edge", "spot", "gpu", "metal", "metal", "repair", "plain"}

func pool(name string) observer.Label { return observer.Label{Key: poolKey, Value: name} }

func rack(i int) observer.Label { return observer.Label{Key: rackKey, Value: strconv.Itoa(i)} }

func (s *soak) allNodes() []string {
	names := make([]string, s.nodes)
	for i := range names {
		names[i] = fmt.Sprintf("node-%03d", i)
	}
	return names
}

func (s *soak) mortalNodes() []string {
	return s.allNodes()[degradableCount : s.nodes-replaceableCount]
}

func (s *soak) replaceableNodes() []string { return s.allNodes()[s.nodes-replaceableCount:] }

func (s *soak) zoneOf(node string) string {
	i := slices.Index(s.allNodes(), node)
	return fmt.Sprintf("zone-%c", 'a'+i%zoneCount)
}

func (s *soak) nodesIn(zone string) []string {
	return slices.DeleteFunc(s.allNodes(), func(node string) bool { return s.zoneOf(node) != zone })
}

// labelsOf returns the pool and rack with which a node begins. Degradable nodes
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
	node.Status.NodeInfo.BootID = "first-boot"
	for _, label := range s.labelsOf(name) {
		node.Labels[label.Key] = label.Value
	}
	return node
}

// someWith picks up to count of the mortal nodes that began with a label.
func (s *soak) someWith(d dice, label observer.Label, count int) []string {
	var labelled []string
	for _, node := range s.mortalNodes() {
		if slices.Contains(s.labelsOf(node), label) {
			labelled = append(labelled, node)
		}
	}
	return someOf(d, labelled, min(count, len(labelled)))
}

// likelySilentNode picks a mortal node, and two times in three a silent one, on which the manager is at work.
// It takes the same from the dice whichever nodes are silent, so that later choices stay fixed.
func (s *soak) likelySilentNode(d dice) string {
	anyNode := oneOf(d, s.mortalNodes()...)
	roll := d.Uint32()
	silent := s.silences.among(s.mortalNodes())
	if len(silent) == 0 || roll%3 == 0 {
		return anyNode
	}
	return silent[int(roll/3)%len(silent)]
}
