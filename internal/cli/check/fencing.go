package check

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	// mostAsked bounds the nodes whose devices are asked at once.
	mostAsked        = 32
	applyFencingRBAC = "Apply manifests/rbac-fencing.yaml."
)

// checkFencing asks every device. It finds nothing in a cluster without fencing.
func (c *checker) checkFencing(ctx context.Context) (findings Findings) {
	x := c.readExtras(ctx)
	if c.opts.FenceDevices == "" {
		if slices.ContainsFunc(x.Items, func(p api.NodeLifecyclePolicy) bool { return p.Spec.Fencing != nil }) {
			findings.add("fence-file", fail("a policy has fencing, but there is no device file").remedy("Give both the manager and `check` --fence-devices."))
		}
		return findings
	}
	file, err := devices.Load(c.opts.FenceDevices)
	if err != nil {
		findings.add("fence-file", fail("%s: %v", c.opts.FenceDevices, err).remedy("Correct the file; the manager does not start with it."))
		return findings
	}
	nodes, err := c.raw.List(ctx, kube.Nodes, metav1.ListOptions{})
	if err != nil {
		findings.add("fence-file", unknown("cannot list the nodes: %v", err).remedy(applyRBAC))
		return findings
	}
	byName := map[string]*kube.Node{}
	for _, object := range nodes.Objects {
		byName[object.Identity().Name] = object.(*kube.Node)
	}
	findings.add("fence-file", judgeCoverage(file, byName, x.policySet))
	findings.add("fence-role", c.checkFencingRole(ctx))
	return append(findings, askDevices(ctx, file, byName, x.policySet)...)
}

func (c *checker) checkFencingRole(ctx context.Context) Finding {
	for _, needed := range []permission{{Verb: "list", Group: storagev1.GroupName, Resource: "volumeattachments"}, {Verb: "get", Resource: "persistentvolumes"}} {
		if c.lacks(ctx, needed) {
			return fail("missing: %s, so a released node would keep its taint", describe(needed)).remedy(applyFencingRBAC)
		}
	}
	return pass("it may see when a released node's volumes are detached")
}

func judgeCoverage(file *devices.File, nodes map[string]*kube.Node, book *policy.Set) Finding {
	var missing, strays []string
	fenced := 0
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if book.For(nodes[name]).Settings.Fencing == nil {
			continue
		}
		if fenced++; len(file.Of(name)) == 0 {
			missing = append(missing, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Wiring())) {
		if nodes[name] == nil {
			strays = append(strays, name)
		}
	}
	switch {
	case len(missing) > 0:
		return fail("these nodes have fencing in their policy, but no device: %s", strings.Join(missing, ", ")).remedy("Add them to the device file.")
	case len(strays) > 0:
		return warn("it has devices for nodes that do not exist: %s", some(strays)).remedy("Correct their names, unless they have yet to join.")
	case fenced == 0:
		return warn("no node follows a policy with fencing, so the manager asks no device").remedy("Give a policy `fencing: {mode: Observe}`.")
	}
	return pass("all %d nodes with fencing have devices", fenced)
}

// askDevices has a finding for each device that is not in order, since each needs its own cure.
func askDevices(ctx context.Context, file *devices.File, nodes map[string]*kube.Node, book *policy.Set) (findings Findings) {
	names := slices.Sorted(maps.Keys(file.Wiring()))
	answers := make([][]power.Answer, len(names))
	var asking errgroup.Group
	asking.SetLimit(mostAsked)
	for i, name := range names {
		asking.Go(func() error {
			answers[i] = devices.AskAll(ctx, file.Of(name))
			return nil
		})
	}
	_ = asking.Wait()
	sound := 0
	for i, name := range names {
		node := cmp.Or(nodes[name], &kube.Node{})
		for _, answer := range answers[i] {
			if f := judgeAnswer(answer, node, nodes[name] != nil && book.For(node).Settings.Fencing != nil); f.Result == Pass {
				sound++
			} else {
				f.Detail = name + ": " + answer.Device.Name + " " + f.Detail
				findings.add("fence-devices", f)
			}
		}
	}
	if sound > 0 {
		findings.add("fence-devices", pass("%d answer, and agree with their nodes", sound))
	}
	return findings
}

func judgeAnswer(answer power.Answer, node *kube.Node, fenced bool) Finding {
	const rewire = "Correct its entry or its cabling."
	switch _, foreign := power.Identifies(answer.UUID, node.SystemUUID); {
	case answer.Err != nil:
		return fail("fails: %v", answer.Err).remedy("Correct its entry, or the way to it from this machine.")
	case foreign:
		return fail("is miswired: its UUID is %.40s, and the node's %.40s", answer.UUID, node.SystemUUID).remedy(rewire)
	case power.Lists(node.Notes[kube.Miswired], answer.Device):
		return fail("was found miswired").remedy("%s Then run `kubectl annotate node %s %s-`.", rewire, node.Name, kube.Miswired.Annotation())
	case answer.State == power.Off && node.Ready == corev1.ConditionTrue:
		return fail("says Off while its node is Ready, so it may be miswired").remedy(rewire)
	case fenced && !power.Lists(node.Notes[kube.Trusted], answer.Device):
		return warn("says %s, but is untrusted", answer.State).remedy("The leader trusts it once it has said On and the node is then heard.")
	}
	return pass("")
}
