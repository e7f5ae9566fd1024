package devices

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestEachOfMetal3sAddressesIsReadOrRefusedByName(t *testing.T) {
	const system = "bmc:8443/redfish/v1/Systems/System.Embedded.1"
	for address, want := range map[string]string{
		"bmc.example":                        "ipmi://bmc.example:623",
		"192.0.2.1:6230":                     "ipmi://192.0.2.1:6230",
		"[2001:db8::1]:6230":                 "ipmi://[2001:db8::1]:6230",
		"ipmi://[2001:db8::1]":               "ipmi://[2001:db8::1]:623",
		"ipmi://bmc?privilegelevel=OPERATOR": "ipmi://bmc:623",
		"libvirt://bmc:6233/":                "ipmi://bmc:6233",

		"redfish://" + system:                  "https://" + system,
		"redfish+https://" + system:            "https://" + system,
		"redfish-virtualmedia://" + system:     "https://" + system,
		"idrac-redfish://" + system:            "https://" + system,
		"idrac-virtualmedia+https://" + system: "https://" + system,
		"ilo5-redfish://" + system:             "https://" + system,
		"redfish://bmc":                        "https://bmc/redfish/v1/Systems",
		"redfish://bmc/redfish/v1/":            "https://bmc/redfish/v1/Systems",

		"":                                    "want spec.bmc.address",
		"redfish+http://" + system:            "in clear text",
		"irmc://bmc":                          "irmc is neither IPMI nor Redfish",
		"redfish://bmc/redfish/v1/Managers/1": "want the path of one system",
		"redfish://u:hunter2@" + system:       "no user or password",
		"u:hunter2@bmc":                       "no user or password",
		"ipmi://bmc:99999":                    "want a host",
	} {
		f := newFolder(t)
		f.cluster.addHost("h", address)
		host := f.load(bareMetalHosts).Wiring().Hosts.ByName["metal3/h"]
		isRefused := host.Problem != "" && strings.Contains(host.Problem, want)
		if (host.Device.Name != want && !isRefused) || strings.Contains(host.Problem, "hunter") {
			t.Errorf("%q: got %+v, want %q", address, host, want)
		}
	}
}

func TestABMCThatIsNamedTwiceServesNoClaim(t *testing.T) {
	f := newFolder(t)
	f.cluster.addHost("listed", "bmc-1")
	f.cluster.addHost("twin-a", "bmc-2")
	f.cluster.addHost("twin-b", "ipmi://BMC-2:623")
	wiring := f.load("  a: [{ipmi: {address: bmc-1, " + secretRef + "}}]" + bareMetalHosts).Wiring()
	for host, want := range map[string]string{
		"listed": "its BMC is nodes.a[0] of the device file",
		"twin-a": "the host twin-b has the same BMC",
		"twin-b": "the host twin-a has the same BMC",
	} {
		if got := wiring.Hosts.ByName["metal3/"+host].Problem; got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
	if len(wiring.ByNode["a"]) != 1 {
		t.Errorf("the listed node has lost its device: %+v", wiring)
	}
}

func TestTheLastHostsStandWhileTheyCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		f.cluster.addHost("a", "bmc-a")
		deliveries := make(chan power.Wiring, 100)
		board := Open(f.writeNodes(bareMetalHosts), f.cluster)
		go board.Follow(t.Context(), func(wiring power.Wiring) { deliveries <- wiring })
		expect := func(wantHosts int, wantErr bool) {
			t.Helper()
			got := <-deliveries
			if len(got.Hosts.ByName) != wantHosts || (got.HostsErr() != nil) != wantErr {
				t.Errorf("got %+v, want %d hosts", got.Hosts, wantHosts)
			}
		}
		expect(1, false)
		f.cluster.change(func() { f.cluster.err = errors.New("no answer") })
		expect(1, true)
		f.cluster.addHost("b", "bmc-b")
		f.cluster.change(func() { f.cluster.err = nil })
		expect(2, false)

		f.writeNodes(goodNode)
		if got := <-deliveries; got.Hosts != nil {
			t.Errorf("without bareMetalHosts: got %+v", got.Hosts)
		}
		f.cluster.change(func() { f.cluster.requests = 0 })
		time.Sleep(time.Hour)
		f.cluster.change(func() {
			if f.cluster.requests > 0 {
				t.Errorf("without bareMetalHosts: got %d requests", f.cluster.requests)
			}
		})
	})
}

// managedMachine is a machine whose BMC is that of a BareMetalHost.
type managedMachine struct {
	folder
	service *bmc.Service
	device  *Device
}

func newManagedMachine(t *testing.T, path string) managedMachine {
	m := managedMachine{folder: newFolder(t)}
	var err error
	m.service, err = bmc.Start(m.dir)
	must(t, err)
	t.Cleanup(m.service.Stop)
	m.service.SetPower("a", bmc.On)
	m.cluster.setLogin(bmc.Username, bmc.Password)
	m.cluster.addHost("a", fmt.Sprintf("redfish://127.0.0.1:%d%s", m.service.Port(), path))
	file := m.load(bareMetalHosts)
	m.device = file.Find("any", []power.Device{file.Wiring().Hosts.ByName["metal3/a"].Device})[0]
	return m
}

func (m managedMachine) expect(wantHold string, wantResets ...string) {
	m.t.Helper()
	resets := m.service.Get("a").Resets
	if m.cluster.hold() != wantHold || !slices.Equal(resets, wantResets) {
		m.t.Errorf("got the hold %q and %v, want %q and %v", m.cluster.hold(), resets, wantHold, wantResets)
	}
}

func TestAHostWithoutASystemInItsAddressMustHaveOnlyOne(t *testing.T) {
	m := newManagedMachine(t, "")
	if got := m.device.Ask(t.Context()); got.State != power.On {
		t.Errorf("got %+v, want On", got)
	}
	m = newManagedMachine(t, "")
	m.service.SetPower("b", bmc.Off)
	expectError(t, m.device.Ask(t.Context()).Err, "the BMC has 2 systems")
}

func TestAListedBMCIsHeldOffLikeItsHost(t *testing.T) {
	m := newManagedMachine(t, systemsURI+"a")
	device := m.load("  a: [" + m.service.Entry("a") + "]" + bareMetalHosts).Of("a")[0]
	must(t, device.Set(t.Context(), power.Off, always))
	m.expect(hardHold, "ForceOff")
}

func TestAShutdownSetsNoHold(t *testing.T) {
	m := newManagedMachine(t, systemsURI+"a")
	must(t, m.device.Set(t.Context(), power.Shutdown, always))
	m.expect("", "GracefulShutdown")
}

func TestAPowerOffThatIsCalledOffKeepsItsHoldOnlyIfTheMachineIsOff(t *testing.T) {
	for state, wantHold := range map[string]string{bmc.On: "", bmc.Off: hardHold} {
		m := newManagedMachine(t, systemsURI+"a")
		untilHeld := func() bool {
			if m.cluster.hold() == "" {
				return true
			}
			m.service.SetPower("a", state)
			return false
		}
		expectError(t, m.device.Set(t.Context(), power.Off, untilHeld), "called off")
		m.expect(wantHold)
	}
}

func TestAHostIsSwitchedOffAndOnEvenIfItCannotBeHeld(t *testing.T) {
	m := newManagedMachine(t, systemsURI+"a")
	must(t, m.device.Ask(t.Context()).Err)
	m.cluster.patchErr = errors.New("the webhook is down")
	expectError(t, m.device.Set(t.Context(), power.Off, always), "Metal3 may switch it back on")
	must(t, m.device.Set(t.Context(), power.On, always))
	m.expect("", "ForceOff", "On")
}

func TestAHostStaysOffWhileItsHoldCannotBeRemoved(t *testing.T) {
	m := newManagedMachine(t, systemsURI+"a")
	must(t, m.device.Set(t.Context(), power.Off, always))
	m.cluster.patchErr = errors.New("the webhook is down")
	expectError(t, m.device.Set(t.Context(), power.On, always), "the webhook is down")
	m.expect(hardHold, "ForceOff")
}

func TestAHoldThatWasLeftBehindIsShownAndLifted(t *testing.T) {
	f := newFolder(t)
	f.cluster.addHost("h", "irmc://bmc")
	f.cluster.power.Annotations[HoldAnnotation] = hardHold
	board := Open(f.writeNodes("  a: [{ipmi: {address: bmc, "+secretRef+"}}]"+bareMetalHosts), f.cluster)
	board.poll(t.Context())
	devices := board.wiring().ByNode["a"]
	if got := board.wiring().HeldHost(devices[0]); got != "metal3/h" {
		t.Errorf("got the held host %q", got)
	}
	expectError(t, board.LiftHold(t.Context(), "a", devices, func() bool { return false }), "called off")
	must(t, board.LiftHold(t.Context(), "a", devices, always))
	if hold := f.cluster.hold(); hold != "" {
		t.Errorf("the hold %s is still there", hold)
	}
}

func TestAListedBMCIsAHostsOnlyIfNoOtherMachineCanBeMeant(t *testing.T) {
	const (
		ipmi    = "  a: [{ipmi: {address: bmc, " + secretRef + "}}]"
		redfish = `  a: [{redfish: {url: "https://bmc/redfish/v1/Systems/1", ` + secretRef + "}}]"
		second  = "\n" + `  b: [{redfish: {url: "https://bmc/redfish/v1/Systems/2", ` + secretRef + "}}]"
	)
	for _, test := range []struct {
		nodes, hosts string
		wantHold     bool
	}{
		{ipmi, "irmc://BMC:443", true},
		{ipmi, "redfish://bmc/redfish/v1/Systems/1", true},
		{redfish, "idrac://bmc", true},
		{redfish, "redfish://bmc", true},
		{redfish, "redfish+http://bmc/redfish/v1/Systems/1", true},
		{redfish + second, "redfish://bmc/redfish/v1/Systems/1 redfish://bmc/redfish/v1/Systems/2", true},
		{redfish, "redfish://bmc/redfish/v1/Systems/2", false},
		{redfish + second, "irmc://bmc", false},
		{ipmi, "redfish://bmc/redfish/v1/Systems/1 redfish://bmc/redfish/v1/Systems/2", false},
		{ipmi, "ipmi://bmc:6230", false},
		{ipmi, "irmc://other", false},
	} {
		f := newFolder(t)
		for i, address := range strings.Fields(test.hosts) {
			f.cluster.addHost(fmt.Sprint("h", i), address)
		}
		_, hasHold := f.load(test.nodes + bareMetalHosts).Of("a")[0].driver.(managedBMC)
		if hasHold != test.wantHold {
			t.Errorf("%+v: got %v", test, hasHold)
		}
	}
}

func TestAHostThatAnotherKeepsOffStaysOff(t *testing.T) {
	m := newManagedMachine(t, systemsURI+"a")
	must(t, m.device.Set(t.Context(), power.Off, always))
	m.cluster.power.Annotations["reboot.metal3.io/other"] = ""
	expectError(t, m.device.Set(t.Context(), power.On, always), "reboot.metal3.io/other")
	m.cluster.power = HostPower{Offline: true, Annotations: map[string]string{}}
	expectError(t, m.device.Set(t.Context(), power.On, always), "online: false")
	m.expect("", "ForceOff")
}
