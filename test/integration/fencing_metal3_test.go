//go:build fencing

package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

const (
	ourHold  = "reboot.metal3.io/node-lifecycle-manager"
	hardHold = `{"mode":"hard"}`
)

// newMetal3 has a device file with no nodes, and the rights that it needs. It has no hosts yet.
func newMetal3(t *testing.T, count int, fields string) (m *metal, flag string) {
	t.Helper()
	m = newMetal(t, count, fields)
	m.installMetal3()
	m.applyIn(hostNamespace, "rbac-fencing-metal3.yaml")
	must(t, bmc.WriteHostsFile(m.file, hostNamespace))
	return m, "--fence-devices=" + m.file
}

func TestFencingHoldsAMetal3HostOffUntilItIsEmpty(t *testing.T) {
	m, flag := newMetal3(t, 3, "fencing: {mode: PowerOff, powerOn: true}")
	m.addHost("a-0", m.bmc.HostAddress("a-0"), bmc.Password)
	m.addHost("a-1", m.bmc.HostAddress("a-1"), bmc.Password)
	m.claimHost("a-0", "a-0")
	m.label("metal3.io/uuid", string(m.host("a-1").GetUID()), m.kubelets[1])
	detach := m.attach("data", "a-0")
	manager := m.startManager(flag)
	m.awaitIdentified(m.kubelets[:2]...)

	// This host comes later, and speaks IPMI.
	machine, err := bmc.StartIPMIWithGUID(t.TempDir(), objects.SystemUUID("a-2"))
	must(t, err)
	t.Cleanup(machine.Stop)
	m.addHost("a-2", machine.Address(), bmc.IPMIPassword)
	m.claimHost("a-2", "a-2")
	m.awaitIdentified(m.kubelets[2])
	m.check(m.managerIdentity(), flag).expect("pass", "fence-devices", "3 answer").expect("pass", "fence-role", "")

	m.kubelets[0].Silence()
	m.awaitGone("a-0")
	expectEqual(t, "the hold", hardHold, m.host("a-0").GetAnnotations()[ourHold])
	m.expectResets("a-0", "ForceOff")

	detach()
	m.nodes.becomes("a-0", objects.Untainted)
	expectEqual(t, "the hold", "", m.host("a-0").GetAnnotations()[ourHold])
	m.expectResets("a-0", "ForceOff", "On")
	m.expectUnfenced(m.kubelets[1:]...)
	manager.expectNoRequest(answeredWith(http.StatusForbidden))
}

func TestFencingRemovesAHoldThatWasLeftOnARunningHost(t *testing.T) {
	m, flag := newMetal3(t, 3, "fencing: {}")
	m.addHost("a-0", m.bmc.HostAddress("a-0"), bmc.Password)
	m.claimHost("a-0", "a-0")
	m.startManager(flag)
	m.awaitIdentified(m.kubelets[0])

	held := "metadata: {annotations: {" + ourHold + ": '" + hardHold + "'}, "
	m.applyText(strings.Replace(bmc.Host(hostNamespace, "a-0", m.bmc.HostAddress("a-0")), "metadata: {", held, 1))
	expectEqual(t, "the hold", hardHold, m.host("a-0").GetAnnotations()[ourHold])
	eventually(t, "the hold is gone", func() bool { return m.host("a-0").GetAnnotations()[ourHold] == "" })
	m.expectResets("a-0")
}

func TestFencingGivesANodeNothingByItsClaimToAnothersHost(t *testing.T) {
	m, flag := newMetal3(t, 4, "fencing: {mode: PowerOff}")
	m.addHost("a-0", m.bmc.HostAddress("a-0"), bmc.Password)
	m.claimHost("a-0", "a-0")
	m.claimHost("a-1", "a-0")
	m.startManager(flag)
	m.awaitIdentified(m.kubelets[0])
	m.awaitMachine("a-1", "is miswired", func(machine records.Machine) bool { return machine.Flaw == records.Miswired })
	m.check(m.managerIdentity(), flag).expect("fail", "fence-devices", "reports the UUID of node a-0")

	m.kubelets[1].Silence()
	sleepUntil(m.nodes.ever("a-1", objects.Unknown).At, grace+quiet)
	m.expectResets("a-0")

	m.cut(m.kubelets[0])
	m.awaitGone("a-0")
	m.expectUnfenced(m.kubelets[1])

	// The false claimant is now heard while the BMC says Off, which must not count against the BMC.
	m.kubelets[1].Resume()
	m.awaitMachine("a-1", "is Off", func(machine records.Machine) bool { return machine.Power == records.PowerOff })
	m.awaitHeartbeats(m.kubelets[1], 3)
	m.kubelets[1].Silence()
	asked := len(m.bmc.Get("a-0").Asked)
	eventually(t, "the BMC is asked again", func() bool { return len(m.bmc.Get("a-0").Asked) > asked+4 })
	record, err := m.fencingRecord()
	must(t, err)
	expectEqual(t, "the number of findings", 0, len(record.Devices))
}

func TestFencingOutlastsHostsAndSecretsThatCannotBeRead(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	must(t, bmc.WriteHostsFile(m.file, hostNamespace))
	flag := "--fence-devices=" + m.file
	manager := m.startManager(flag)
	m.awaitOverview("rbac-fencing-metal3.yaml")
	m.check(m.managerIdentity(), flag).
		expect("fail", "fence-file", "cannot list the BareMetalHosts").
		expect("fail", "fence-role", "patch baremetalhosts")

	m.installMetal3()
	m.applyIn(hostNamespace, "rbac-fencing-metal3.yaml")
	m.addHost("a-0", m.bmc.HostAddress("a-0"), bmc.Password)
	m.claimHost("a-0", "a-0")
	m.awaitIdentified(m.kubelets[0])

	manager.proxy.Refuse(proxy.Resource("baremetalhosts"), http.StatusInternalServerError)
	manager.proxy.Hold(proxy.Resource("secrets"))
	m.awaitOverview("that were last read are used")
	m.cut(m.kubelets[0])
	m.awaitGone("a-0")
}

func TestFencingFollowsARotatedSecretAndNeverShowsIt(t *testing.T) {
	const (
		entry       = `{ipmi: {address: %q, secretRef: {namespace: default, name: login}}}`
		oldPassword = "an-old-password"
	)
	m := newMetal(t, 3, "fencing: {mode: PowerOff}")
	m.spoiled = true
	machine, err := bmc.StartIPMIWithGUID(t.TempDir(), objects.SystemUUID("a-0"))
	must(t, err)
	t.Cleanup(machine.Stop)
	m.entries["a-0"] = []string{fmt.Sprintf(entry, machine.Address())}
	m.applyText(bmc.Secret(corev1.NamespaceDefault, "login", oldPassword))
	m.check(m.managerIdentity(), m.flag()).expect("fail", "fence-devices", "rbac-fencing-secrets.yaml")
	m.applyIn(corev1.NamespaceDefault, "rbac-fencing-secrets.yaml")
	manager := m.startManager(m.flag(), "-v=10")
	m.awaitOverview("the password is wrong")

	m.applyText(bmc.Secret(corev1.NamespaceDefault, "login", bmc.IPMIPassword+"\n"))
	m.awaitIdentified(m.kubelets[0])
	m.kubelets[0].Silence()
	m.awaitGone("a-0")

	isOn, err := machine.IsOn()
	must(t, err)
	expectEqual(t, "whether the machine is on", false, isOn)
	output := manager.Logs() + m.succeed("status", "-o=json") + fmt.Sprint(m.events.All())
	for _, password := range []string{oldPassword, bmc.IPMIPassword} {
		// Twelve bytes have the same base64 whatever follows them.
		expectNoMention(t, output, password, base64.StdEncoding.EncodeToString([]byte(password[:12])))
	}
	manager.expectNoRequest(proxy.All(proxy.Resource("secrets"), proxy.Not(proxy.Name("login"))))
}

func TestFencingReadsNoSecretOrHostThatItsFileDoesNotName(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	manager := m.start()
	m.cut(m.kubelets[0])
	m.awaitGone("a-0")
	manager.expectNoRequest(proxy.Resource("secrets", "baremetalhosts"))
}
