package dryrun_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
)

const tolerance = 11 * time.Second

var (
	unreachable = v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}
	maintenance = v1.Taint{Key: "maintenance", Effect: v1.TaintEffectNoExecute}
)

// fixture is a dry run in a cluster with the Ready node "a" and its Ready pod "web".
type fixture struct {
	t        *testing.T
	shadow   *dryrun.Shadow
	now      time.Time
	version  kube.Version
	findings []dryrun.Finding

	// The node and the pod as the API server has them, and as the engine saw them last.
	realNode, seenNode *kube.Node
	realPod, seenPod   *kube.Pod
}

func newFixture(t *testing.T) *fixture {
	f := newFixtureWithUnseenPod(t)
	f.changePod(func(*kube.Pod) {})
	return f
}

func newFixtureWithUnseenPod(t *testing.T) *fixture {
	f := &fixture{
		t:        t,
		now:      time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		realNode: &kube.Node{Meta: kube.Meta{Name: "a", UID: "uid-a"}, Ready: v1.ConditionTrue},
		realPod:  &kube.Pod{Meta: kube.Meta{Namespace: "shop", Name: "web", UID: "uid-web"}, Node: "a", Ready: true},
	}
	f.shadow = dryrun.New(tolerance, func(finding dryrun.Finding) { f.findings = append(f.findings, finding) })
	f.changeNode(func(*kube.Node) {})
	f.renewLease()
	return f
}

func (f *fixture) wait(d time.Duration) {
	f.now = f.now.Add(d)
}

func (f *fixture) nextVersion() kube.Version {
	f.version++
	return f.version
}

// deliver passes news from the API server through the shadow to the engine.
func (f *fixture) deliver(update kube.Update) {
	for _, overlaid := range f.shadow.Overlay(update, f.now) {
		f.see(overlaid)
	}
}

func (f *fixture) see(update kube.Update) {
	for _, object := range update.Objects {
		switch object := object.(type) {
		case *kube.Node:
			f.seenNode = object
		case *kube.Pod:
			f.seenPod = object
		}
	}
}

// changeNode is a real change to the node.
func (f *fixture) changeNode(change func(*kube.Node)) {
	node := *f.realNode
	node.Taints = slices.Clone(node.Taints)
	node.Version = f.nextVersion()
	change(&node)
	f.realNode = &node
	f.deliver(kube.Update{Resource: kube.Nodes, Objects: []kube.Object{&node}})
}

// changePod is a real change to the pod.
func (f *fixture) changePod(change func(*kube.Pod)) {
	pod := *f.realPod
	pod.Version = f.nextVersion()
	change(&pod)
	f.realPod = &pod
	f.deliver(kube.Update{Resource: kube.Pods, Objects: []kube.Object{&pod}})
}

func (f *fixture) renewLease() {
	f.storeLease(f.now)
}

func (f *fixture) storeLease(renewed time.Time) {
	lease := &kube.Lease{Meta: kube.Meta{Name: "a", Version: f.nextVersion()}, Renewed: renewed}
	f.deliver(kube.Update{Resource: kube.Leases, Objects: []kube.Object{lease}})
}

// These are changes that the other controller makes.

func markUnknown(n *kube.Node) {
	n.Ready = v1.ConditionUnknown
	n.DiskPressure = v1.ConditionUnknown
}

func setTaints(list ...v1.Taint) func(*kube.Node) {
	return func(n *kube.Node) { n.Taints = list }
}

func markNotReady(p *kube.Pod) {
	p.Ready = false
	p.Overruled = true
}

func evict(p *kube.Pod) {
	p.DisruptionTarget = true
	p.Terminating = true
}

// pretend is a write of ours to the node or the pod.
func (f *fixture) pretend(request action.Request) {
	request.At = f.now
	request.Node = f.seenNode
	f.see(*f.shadow.Pretend(request).Update)
}

func (f *fixture) pretendOnNode(kind action.Kind) {
	f.pretend(action.Request{Kind: kind})
}

func (f *fixture) pretendOnPod(kind action.Kind) {
	f.pretend(action.Request{Kind: kind, Pod: f.seenPod})
}

func (f *fixture) pretendUpdate(update action.NodeChange) {
	f.pretend(action.Request{Kind: action.UpdateNode, Body: update})
}

func (f *fixture) pretendToAdd(taint v1.Taint) {
	all := append(slices.Clone(f.seenNode.Taints), taint)
	f.pretendUpdate(action.NodeChange{Taints: taints.Change{Taints: all, Added: []v1.Taint{taint}}})
}

func (f *fixture) pretendToRemove(taint v1.Taint) {
	rest := slices.DeleteFunc(slices.Clone(f.seenNode.Taints), func(t v1.Taint) bool { return t.MatchTaint(&taint) })
	f.pretendUpdate(action.NodeChange{Taints: taints.Change{Taints: rest, Removed: []v1.Taint{taint}}})
}

func (f *fixture) expectReady(node v1.ConditionStatus, pod bool) {
	f.t.Helper()
	if f.seenNode.Ready != node || f.seenPod.Ready != pod {
		f.t.Errorf("the engine sees the node Ready=%s and the pod Ready=%t, want %s and %t",
			f.seenNode.Ready, f.seenPod.Ready, node, pod)
	}
}

func (f *fixture) expectTaints(want ...v1.Taint) {
	f.t.Helper()
	if diff := cmp.Diff(want, f.seenNode.Taints, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("the taints that the engine sees (-want +got):\n%s", diff)
	}
}

func (f *fixture) expectFindings(want ...dryrun.Finding) {
	f.t.Helper()
	if diff := cmp.Diff(want, f.findings); diff != "" {
		f.t.Errorf("findings (-want +got):\n%s", diff)
	}
}
