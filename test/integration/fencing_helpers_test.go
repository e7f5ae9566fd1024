package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	outOfService = corev1.TaintNodeOutOfService
	trustNote    = "node-lifecycle-manager.io/trusted-devices"
	// missedAfter is the silence from which devices are asked, and askPeriod how often they then are.
	missedAfter = renewInterval * 6 / 5
	askPeriod   = 2 * time.Second
)

var fenced = objects.HasTaint(outOfService, noExecute)

func failed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

func noted(key, prefix string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return node.Annotations[key] != "" && strings.HasPrefix(node.Annotations[key], prefix)
	}
}

// metal is a cluster whose machines have a Redfish device each, and one pod of their own name.
type metal struct {
	*cluster
	bmc      *bmc.Service
	kubelets []*kubelet.Kubelet
	file     string
	entries  map[string][]string
}

// newMetal has nodes a-0, a-1 and so on, all under one policy with the given fields.
func newMetal(t *testing.T, count int, fields string) *metal {
	t.Helper()
	m := &metal{cluster: newCluster(t), file: filepath.Join(t.TempDir(), "devices.yaml"), entries: map[string][]string{}}
	must(t, harness.InstallFencing(patiently(t), m.cp))
	var err error
	m.bmc, err = bmc.Start(t.TempDir())
	must(t, err)
	t.Cleanup(m.bmc.Stop)
	for i := range count {
		node := stateful.Node(fmt.Sprint("a-", i), "a")
		node.Status.NodeInfo.SystemUUID = fmt.Sprintf("0102030%x-0506-0708-090a-0b0c0d0e0f10", i)
		k := m.register(node)
		m.kubelets, m.entries[node.Name] = append(m.kubelets, k), []string{m.bmc.Entry(node.Name)}
		m.bmc.Set(node.Name, func(s *bmc.System) {
			s.UUID, s.OnReset = strings.ToUpper(node.Status.NodeInfo.SystemUUID), func(on bool) {
				if on {
					k.Resume()
				} else {
					k.Silence()
				}
			}
		})
	}
	m.addPodEach(3600, m.kubelets...)
	m.setPolicy("metal", "allNodes: true, "+fields)
	return m
}

// flag writes the device file, and names it.
func (m *metal) flag() string {
	must(m.t, bmc.WriteFile(m.file, m.entries))
	return "--fence-devices=" + m.file
}

// start waits until the devices of all nodes are trusted.
func (m *metal) start(flags ...string) *controller {
	m.t.Helper()
	manager := m.startManager(append(flags, m.flag())...)
	m.awaitTrust(m.kubelets...)
	return manager
}

func (m *metal) awaitTrust(kubelets ...*kubelet.Kubelet) {
	m.t.Helper()
	for _, k := range kubelets {
		m.nodes.becomes(k.Name(), func(node *corev1.Node) bool {
			return noted(trustNote, "")(node) && strings.Count(node.Annotations[trustNote], ",") == len(m.entries[node.Name])-1
		})
	}
}

// cut returns the machine's last heartbeat.
func (m *metal) cut(k *kubelet.Kubelet) time.Time {
	last := k.Silence()
	m.bmc.SetPower(k.Name(), bmc.Off)
	return last.Sent
}

func (m *metal) boot(k *kubelet.Kubelet) {
	m.bmc.SetPower(k.Name(), bmc.On)
	k.Resume()
}

// awaitGone returns when a pod left the API.
func (c *cluster) awaitGone(name string) time.Time {
	c.t.Helper()
	eventually(c.t, name+" is gone", func() bool {
		latest, _ := c.pods.Latest(name)
		return latest.Gone
	})
	latest, _ := c.pods.Latest(name)
	return latest.At
}

func (m *metal) expectUnfenced(kubelets ...*kubelet.Kubelet) {
	m.t.Helper()
	for _, k := range kubelets {
		m.nodes.never(k.Name(), fenced)
		m.pods.never(k.Name(), failed)
	}
}

func (m *metal) expectResets(node string, want ...string) {
	m.t.Helper()
	expectEqual(m.t, "the resets of "+node, want, m.bmc.Get(node).Resets)
}
