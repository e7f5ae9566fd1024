package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/stateful"
)

const (
	outOfService      = corev1.TaintNodeOutOfService
	fencingRecordName = "node-lifecycle-manager-fencing-state"
	// missedAfter is the silence from which devices are asked, and askPeriod how often they then are.
	missedAfter = renewInterval * 6 / 5
	askPeriod   = 2 * time.Second
)

var fenced = objects.HasTaint(outOfService, noExecute)

func failed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

// metal is a cluster whose machines have a Redfish device each, and one pod of their own name.
type metal struct {
	*cluster
	bmc      *bmc.Service
	kubelets []*kubelet.Kubelet
	// entries has each node's devices, which flag writes to file.
	entries map[string][]string
	file    string
}

// newMetal has nodes a-0, a-1 and so on, all under one policy with the given fields.
func newMetal(t *testing.T, count int, fields string) *metal {
	t.Helper()
	m := &metal{cluster: newCluster(t), entries: map[string][]string{}}
	m.file = filepath.Join(t.TempDir(), "devices.yaml")
	must(t, harness.InstallFencing(patiently(t), m.cp))
	service, err := bmc.Start(t.TempDir())
	must(t, err)
	t.Cleanup(service.Stop)
	m.bmc = service
	for i := range count {
		m.addMachine(fmt.Sprint("a-", i))
	}
	m.addPodEach(3600, m.kubelets...)
	m.setPolicy("metal", "allNodes: true, "+fields)
	return m
}

// addMachine registers a node whose BMC reports its UUID, and switches its kubelet.
func (m *metal) addMachine(name string) {
	m.t.Helper()
	node := stateful.Node(name, "a")
	node.Status.NodeInfo.SystemUUID = objects.SystemUUID(name)
	node.Status.NodeInfo.BootID = "first-boot"
	k := m.register(node)
	m.kubelets = append(m.kubelets, k)
	m.entries[name] = []string{m.bmc.Entry(name)}
	m.bmc.Set(name, func(system *bmc.System) {
		system.UUID = strings.ToUpper(objects.SystemUUID(name))
		system.OnReset = powerSwitchOf(k)
	})
}

// powerSwitchOf returns what a change of its machine's power does to a kubelet.
func powerSwitchOf(k *kubelet.Kubelet) func(on bool) {
	return func(on bool) {
		if on {
			k.Boot()
		} else {
			k.Silence()
		}
	}
}

// flag writes the device file, and names it.
func (m *metal) flag() string {
	m.t.Helper()
	must(m.t, bmc.WriteFile(m.file, m.entries))
	return "--fence-devices=" + m.file
}

// start starts a manager, and waits until it has identified the devices of all nodes.
func (m *metal) start(flags ...string) *controller {
	m.t.Helper()
	manager := m.startManager(slices.Concat(flags, []string{m.flag()})...)
	m.awaitIdentified(m.kubelets...)
	return manager
}

func (m *metal) awaitIdentified(kubelets ...*kubelet.Kubelet) {
	m.t.Helper()
	for _, k := range kubelets {
		m.awaitMachine(k.Name(), "is On and identified", func(machine records.Machine) bool {
			return machine.Power == records.PowerOn && machine.Flaw == ""
		})
	}
}

// awaitMachine waits until status says something of a node's machine.
func (c *cluster) awaitMachine(name, statement string, holds func(records.Machine) bool) {
	c.t.Helper()
	retryUntilNil(c.t, func() error {
		machines := printed[struct{ Machines []records.Machine }](c, "status", name).Machines
		if len(machines) != 1 || !holds(machines[0]) {
			return fmt.Errorf("status does not say that the machine of %s %s, but: %+v", name, statement, machines)
		}
		return nil
	})
}

// fencingRecord returns what the leader has stored for the next one.
func (c *cluster) fencingRecord() (records.Fencing, error) {
	stored, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.ctx, fencingRecordName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return records.Fencing{}, nil
	}
	if err != nil {
		return records.Fencing{}, err
	}
	record, err := records.ReadFencing(stored)
	if err != nil {
		return records.Fencing{}, err
	}
	return *record, nil
}

// fencingOperator holds the two shipped roles for people who run fence and drill, and nothing more.
func (c *cluster) fencingOperator() *rest.Config {
	c.t.Helper()
	const binding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: on-call-fencing}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:fencing-operator"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]`
	must(c.t, harness.Apply(c.ctx, c.cp.Config, []byte(binding)))
	return c.operatorIdentity()
}

// cut takes a machine's power away, and returns its last heartbeat.
func (m *metal) cut(k *kubelet.Kubelet) time.Time {
	last := k.Silence()
	m.bmc.SetPower(k.Name(), bmc.Off)
	return last.Sent
}

// boot gives a machine its power back.
func (m *metal) boot(k *kubelet.Kubelet) {
	m.bmc.SetPower(k.Name(), bmc.On)
	k.Boot()
}

// attach attaches the volume of a claim to a node.
func (c *cluster) attach(claim, node string) (detach func()) {
	c.t.Helper()
	const manifest = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-%[1]s}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: default, name: %[1]s}
  csi: {driver: d.example, volumeHandle: %[1]s}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: %[1]s}
spec: {attacher: d.example, nodeName: %[2]s, source: {persistentVolumeName: pv-%[1]s}}`
	must(c.t, harness.Apply(c.ctx, c.cp.Config, fmt.Appendf(nil, manifest, claim, node)))
	return func() {
		must(c.t, c.client.StorageV1().VolumeAttachments().Delete(c.ctx, claim, metav1.DeleteOptions{}))
	}
}

// awaitGone returns when a pod left the API.
func (c *cluster) awaitGone(name string) time.Time {
	c.t.Helper()
	eventually(c.t, "pod "+name+" is gone", func() bool {
		latest, _ := c.pods.Latest(name)
		return latest.Gone
	})
	latest, _ := c.pods.Latest(name)
	return latest.At
}

// expectUnfenced fails the test if any of the nodes has ever been released.
func (c *cluster) expectUnfenced(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.nodes.never(k.Name(), fenced)
		c.pods.never(k.Name(), failed)
	}
}

// expectResets fails the test unless a machine's BMC has had just these requests to switch it.
func (m *metal) expectResets(node string, want ...string) {
	m.t.Helper()
	expectEqual(m.t, "the resets of "+node, want, m.bmc.Get(node).Resets)
}

// expectSuccess fails the test unless a run exited with 0.
func expectSuccess(t *testing.T, result harness.Result) {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("the exit code is %d, want 0; the output is:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
}

// expectFailure fails the test unless a run, whatever progress it told of, exited with 1 and named a cause.
func expectFailure(t *testing.T, result harness.Result, cause ...string) {
	t.Helper()
	expectEqual(t, fmt.Sprintf("the exit code for %q", cause), 1, result.ExitCode)
	expectMentions(t, result.Stderr, cause...)
}
