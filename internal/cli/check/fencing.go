package check

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/commands"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/live"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const (
	fenceFileCheck    = "fence-file"
	fenceRoleCheck    = "fence-role"
	fenceDevicesCheck = "fence-devices"

	// mostAsked bounds the nodes whose devices are asked at once, and mostBadEntries those that get a finding each.
	mostAsked      = 32
	mostBadEntries = 20
)

// checkFencing finds nothing in a cluster without fencing and repair.
func (c *checker) checkFencing(ctx context.Context) Findings {
	x := c.readExtras(ctx)
	return slices.Concat(c.checkDevices(ctx, x), c.checkWatchdogs(ctx, x), c.checkRepair(ctx, x))
}

// checkDevices asks every device.
func (c *checker) checkDevices(ctx context.Context, x extras) Findings {
	var findings Findings
	if c.opts.FenceDevices == "" {
		if len(x.policiesWhere((*policy.NodeSettings).NeedsDevices)) > 0 {
			findings.add(fenceFileCheck, fail("a policy has fencing or the repair step Reboot, but there is no device file").
				remedy("Give both the manager and `check` --fence-devices."))
		}
		return findings
	}
	file, err := devices.Load(ctx, c.opts.FenceDevices, &live.DeviceCluster{Client: c.raw})
	if err != nil {
		findings.add(fenceFileCheck, fail("%s: %v", c.opts.FenceDevices, err).
			remedy("Correct the file; a manager that starts with it fences no node."))
		return findings
	}
	wiring := file.Wiring()
	listed, err := c.raw.List(ctx, kube.Nodes, metav1.ListOptions{})
	if err != nil {
		findings.add(fenceFileCheck, unknown("cannot list the nodes: %v", err).remedy(applyRBAC))
		return findings
	}
	nodes := map[string]*kube.Node{}
	for _, object := range listed.Objects {
		nodes[object.Identity().Name] = object.(*kube.Node)
	}
	findings = judgeEntries(wiring, nodes)
	if coverage := judgeCoverage(wiring, nodes, x.policySet); coverage.Result != Pass || len(findings) == 0 {
		findings.add(fenceFileCheck, coverage)
	}
	findings.add(fenceRoleCheck, c.checkFencingRole(ctx, wiring))

	record, err := commands.ReadRecord(ctx, c.client, c.home())
	if err != nil {
		findings.add(fenceDevicesCheck, unknown("cannot read which devices have passed a drill: %v", err).remedy(applyRBAC))
		record = &records.Fencing{}
	}
	file.DeferToManager(record.Refusals)
	return append(findings, askDevices(ctx, file, nodes, fencing.NewAuditor(slices.Collect(maps.Values(nodes)), record))...)
}

func judgeEntries(wiring power.Wiring, nodes map[string]*kube.Node) Findings {
	var findings Findings
	bad := maps.Clone(wiring.BadEntries)
	if err := wiring.HostsErr(); err != nil {
		findings.add(fenceFileCheck, fail("%v", err).
			remedy("Install Metal3 in this cluster, and apply %s in that namespace.", live.HostsManifest))
	} else {
		maps.Copy(bad, badHosts(wiring, nodes))
	}
	const remedy = "Correct the entry; until then its node has no fencing."
	for i, name := range slices.Sorted(maps.Keys(bad)) {
		if i == mostBadEntries {
			findings.add(fenceFileCheck, fail("%d more entries are bad", len(bad)-i).remedy(remedy))
			break
		}
		findings.add(fenceFileCheck, fail("%s", bad[name]).remedy(remedy))
	}
	return findings
}

// badHosts says what is wrong with the BareMetalHost of each node that cannot use its own.
func badHosts(wiring power.Wiring, nodes map[string]*kube.Node) map[string]string {
	bad := map[string]string{}
	for name, node := range nodes {
		_, problem := wiring.Of(node)
		if problem != "" && wiring.BadEntries[name] == "" {
			bad[name] = name + ": " + problem
		}
	}
	return bad
}

func (c *checker) checkFencingRole(ctx context.Context, wiring power.Wiring) Finding {
	if wiring.Hosts != nil {
		hosts := live.BareMetalHosts
		hold := permission{Verb: "patch", Group: hosts.Group, Resource: hosts.Resource}
		hold.Namespace = wiring.Hosts.Namespace
		if c.lacks(ctx, hold) {
			return fail("missing: %s, so Metal3 would switch a fenced machine back on", describe(hold)).
				remedy("Apply %s in that namespace.", live.HostsManifest)
		}
	}
	for _, needed := range []permission{
		{Verb: "list", Group: storagev1.GroupName, Resource: "volumeattachments"},
		{Verb: "get", Resource: "persistentvolumes"},
	} {
		if c.lacks(ctx, needed) {
			return fail("missing: %s, so a released node would keep its taint", describe(needed)).remedy(applyFencingRBAC)
		}
	}
	return pass("it may see when a released node's volumes are detached")
}

func judgeCoverage(wiring power.Wiring, nodes map[string]*kube.Node, policies *policy.Set) Finding {
	var missing, strays []string
	fenced := 0
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if !policies.For(nodes[name]).Settings.UsesDevices() {
			continue
		}
		fenced++
		wired, problem := wiring.Of(nodes[name])
		if len(wired) == 0 && problem == "" && policies.For(nodes[name]).Settings.NeedsDevices() {
			missing = append(missing, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wiring.ByNode)) {
		if nodes[name] == nil {
			strays = append(strays, name)
		}
	}
	switch {
	case len(missing) > 0:
		return fail("these nodes have fencing or the repair step Reboot in their policy, but no device: %s", strings.Join(missing, ", ")).
			remedy("Add them to the device file.")
	case len(strays) > 0:
		return warn("it has devices for nodes that do not exist: %s", some(strays)).
			remedy("Correct their names, unless they have yet to join.")
	case fenced == 0:
		return warn("no node follows a policy with fencing, so the manager asks no device").
			remedy("Give a policy `fencing: {mode: Observe}`.")
	}
	return pass("all %d nodes with fencing have devices", fenced)
}

// askDevices has a finding for each device that is not in order, since each needs its own remedy.
func askDevices(ctx context.Context, file *devices.File, nodes map[string]*kube.Node, auditor fencing.Auditor) Findings {
	wiring := devicesByNode(file.Wiring(), nodes)
	names := slices.Sorted(maps.Keys(wiring))
	answers := make([][]power.Answer, len(names))
	var asking errgroup.Group
	asking.SetLimit(mostAsked)
	for i, name := range names {
		asking.Go(func() error {
			answers[i] = devices.AskAll(ctx, file.Find(name, wiring[name]))
			return nil
		})
	}
	_ = asking.Wait()

	var findings Findings
	sound := 0
	for i, name := range names {
		for _, answer := range answers[i] {
			flaw, detail := auditor.Flaw(name, wiring[name], answer)
			finding := judgeAnswer(answer, nodes[name], flaw, detail)
			if finding.Result == Pass {
				sound++
				continue
			}
			finding.Detail = name + ": " + answer.Device.Name + " " + finding.Detail
			findings.add(fenceDevicesCheck, finding)
		}
	}
	if sound > 0 {
		findings.add(fenceDevicesCheck, pass("%d answer, and agree with their nodes", sound))
	}
	return findings
}

// devicesByNode has the nodes that the file lists, whether or not they exist, and those that have a BareMetalHost.
func devicesByNode(wiring power.Wiring, nodes map[string]*kube.Node) map[string][]power.Device {
	byNode := maps.Clone(wiring.ByNode)
	for name, node := range nodes {
		wired, _ := wiring.Of(node)
		if len(wired) > 0 {
			byNode[name] = wired
		}
	}
	return byNode
}

// judgeAnswer takes nil for a node that does not exist yet.
func judgeAnswer(answer power.Answer, node *kube.Node, flaw records.Flaw, detail string) Finding {
	const rewire = "Correct its entry or its cabling."
	switch {
	case answer.Err != nil:
		return fail("fails: %v", answer.Err).remedy("Correct its entry, or the way to it from this machine.")
	case flaw == records.Miswired:
		return fail("is miswired: it %s", detail).remedy(rewire)
	case node == nil:
		return pass("")
	case answer.State == power.Off && node.Ready == v1.ConditionTrue:
		return fail("says Off while its node is Ready, so it may be miswired").remedy(rewire)
	case flaw != "":
		return fail("%s", detail).remedy("Drain the node and drill it; until then it has no fencing.")
	}
	return pass("")
}
