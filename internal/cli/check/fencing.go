package check

import (
	"context"
	"maps"
	"slices"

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

	// mostAsked bounds the nodes whose devices are asked at once.
	mostAsked = 32
)

// checkFencing finds nothing in a cluster without fencing and repair.
func (c *checker) checkFencing(ctx context.Context) Findings {
	x := c.readExtras(ctx)
	return slices.Concat(c.checkDevices(ctx, x), c.checkWatchdogs(x), c.checkRepair(ctx, x))
}

// checkDevices asks every device of the given file. Without a file, it goes by what the leader reports.
func (c *checker) checkDevices(ctx context.Context, x extras) Findings {
	if c.opts.FenceDevices == "" {
		return judgeReportedDevices(c.leader, x, c.reader.Clock.Now())
	}
	var findings Findings
	file, err := devices.Load(ctx, c.opts.FenceDevices, &live.DeviceCluster{Client: c.raw})
	if err != nil {
		findings.add(fenceFileCheck, fail("%s: %v", c.opts.FenceDevices, err).
			remedy("Correct the file. A manager that starts with it uses no fence device."))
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
	findings = c.judgeEntries(file, nodes)
	if coverage := judgeCoverage(wiring, nodes, x.policySet); coverage.Result != Pass || len(findings) == 0 {
		findings.add(fenceFileCheck, coverage)
	}
	findings.add(fenceRoleCheck, c.checkFencingRole(ctx, wiring))

	record, err := commands.ReadRecord(ctx, c.client, c.home())
	if err != nil {
		findings.add(fenceDevicesCheck,
			unknown("cannot read which devices `drill` has tested: %v", err).remedy(applyRBAC))
		record = &records.Fencing{}
	}
	file.DeferToManager(record.Refusals)
	auditor := fencing.NewAuditor(slices.Collect(maps.Values(nodes)), record)
	return append(findings, c.askDevices(ctx, file, nodes, auditor)...)
}

func (c *checker) judgeEntries(file *devices.File, nodes map[string]*kube.Node) Findings {
	wiring := file.Wiring()
	leaderReaches := nodesWithWorkingDevices(c.leader)
	var findings Findings
	bad := maps.Clone(wiring.BadEntries)
	if err := wiring.HostsErr(); err != nil {
		findings.add(fenceFileCheck, fail("%v", err).remedy(installMetal3))
	} else {
		maps.Copy(bad, badHosts(wiring, nodes))
	}
	for _, name := range slices.Sorted(maps.Keys(bad)) {
		finding := fail("%s", bad[name]).remedy(correctEntry)
		if file.HasBadSideFile(name) && leaderReaches.Has(name) {
			finding = failsOnlyHere(bad[name])
		}
		findings.add(fenceFileCheck, finding.on(name))
	}
	return findings
}

// badHosts says what is wrong with the BareMetalHost of each node that cannot use its own.
func badHosts(wiring power.Wiring, nodes map[string]*kube.Node) map[string]string {
	bad := map[string]string{}
	for name, node := range nodes {
		_, problem := wiring.Of(node)
		if problem != "" && wiring.BadEntries[name] == "" {
			bad[name] = problem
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
				remedy(applyMetal3RBAC)
		}
	}
	for _, needed := range []permission{
		{Verb: "list", Group: storagev1.GroupName, Resource: "volumeattachments"},
		{Verb: "get", Resource: "persistentvolumes"},
	} {
		if c.lacks(ctx, needed) {
			return fail("missing: %s, so %s", describe(needed), keepsTaint).remedy(applyFencingRBAC)
		}
	}
	return pass(seesVolumes).asCaller()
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
		return lackDevices(missing)
	case len(strays) > 0:
		return warn("the file has devices for nodes that do not exist: %s", some(strays)).
			remedy("Correct their names, unless they have yet to join.")
	case fenced == 0:
		return warn("no node follows a policy with fencing, so the manager asks no device").
			remedy("Give a policy `fencing: {mode: Observe}`.")
	}
	return pass("all %d nodes with fencing have a fence device", fenced)
}

// askDevices has a finding for each device that is not in order, since each needs its own remedy.
func (c *checker) askDevices(
	ctx context.Context, file *devices.File, nodes map[string]*kube.Node, auditor fencing.Auditor,
) Findings {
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
	leaderReaches := nodesWithWorkingDevices(c.leader)
	for i, name := range names {
		for _, answer := range answers[i] {
			flaw, detail := auditor.Flaw(name, wiring[name], answer)
			finding := judgeAnswer(answer, nodes[name], flaw, detail)
			if finding.Result == Pass {
				sound++
				continue
			}
			if answer.Err != nil && leaderReaches.Has(name) {
				finding = failsOnlyHere(answer.Err.Error())
			}
			finding.Detail = answer.Device.Name + " " + finding.Detail
			findings.add(fenceDevicesCheck, finding.on(name))
		}
	}
	if sound > 0 {
		findings.add(fenceDevicesCheck, pass("%d answer from this machine, and each controls the right node", sound))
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
	switch {
	case answer.Err != nil:
		return fail("fails: %v", answer.Err).
			remedy("Correct its address or login in the device file, or the network from this machine to it.")
	case flaw == records.Miswired:
		return fail("does not control this node: it %s", detail).remedy(rewire)
	case node == nil:
		return pass("")
	case answer.State == power.Off && node.Ready == v1.ConditionTrue:
		return fail("says Off while its node is Ready, so it may control another machine").remedy(rewire)
	case flaw != "":
		return fail("%s", detail).remedy(drillDevice)
	}
	return pass("")
}
