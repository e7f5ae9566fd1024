//go:build fencing

package devices

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	ipmitypes "github.com/bougou/go-ipmi/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestFencingSendsTheRealIPMIAgentAWrongPasswordOnlyTwice(t *testing.T) {
	f := newFolder(t)
	machine, err := bmc.StartIPMI(t.TempDir())
	must(t, err)
	t.Cleanup(machine.Stop)
	device := f.device(fmt.Sprintf(`{agent: {command: /usr/sbin/fence_ipmilan, passwordFile: password,
		parameters: {--ip: 127.0.0.1, --ipport: %d, --username: %s, --lanplus: "", --cipher: 3}}}`,
		machine.Port(), bmc.Username))

	device.Ask(t.Context())
	device.Ask(t.Context())
	expectError(t, device.Ask(t.Context()).Err, "refused twice")

	f.write("password", bmc.IPMIPassword)
	must(t, device.Set(t.Context(), power.Off, always))
	if got := device.Ask(t.Context()); got.State != power.Off {
		t.Errorf("got %+v, want Off", got)
	}
}

const testGUID = "11223344-5566-7788-99aa-bbccddeeff00"

// newIPMIMachine returns a simulated machine, and the device for its BMC. The password is in the file "password".
func newIPMIMachine(t *testing.T) (folder, *bmc.IPMI, *Device) {
	f := newFolder(t)
	f.write("password", bmc.IPMIPassword)
	machine, err := bmc.StartIPMIWithGUID(t.TempDir(), testGUID)
	must(t, err)
	t.Cleanup(machine.Stop)
	entry := fmt.Sprintf("{ipmi: {address: %q, username: %s, passwordFile: password}}", machine.Address(), bmc.Username)
	return f, machine, f.device(entry)
}

// awaitState allows for the moment that a chassis takes to switch.
func awaitState(t *testing.T, device *Device, want power.State) {
	t.Helper()
	reached := func(ctx context.Context) (bool, error) {
		got := device.Ask(ctx)
		return got.State == want, got.Err
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, reached))
}

func expectNoSession(t *testing.T, machine *bmc.IPMI) {
	t.Helper()
	open, err := machine.OpenSessions()
	must(t, err)
	if open != 0 {
		t.Errorf("%d sessions are left open", open)
	}
}

func TestFencingAsksAndSwitchesOverIPMI(t *testing.T) {
	_, machine, device := newIPMIMachine(t)
	got := device.Ask(t.Context())
	if got.State != power.On || got.UUID != testGUID || got.ReversedUUID != "00ffeedd-ccbb-aa99-8877-665544332211" {
		t.Errorf("got %+v", got)
	}
	expectError(t, device.Set(t.Context(), power.Off, func() bool { return false }), "called off")
	for _, state := range []power.State{power.Off, power.Shutdown, power.On, power.On, power.Shutdown} {
		must(t, device.Set(t.Context(), state, always))
		awaitState(t, device, goalOf(state))
	}
	orders, err := machine.Orders()
	must(t, err)
	if want := []string{"power 0", "power 1", "shutdown 1"}; !slices.Equal(orders, want) {
		t.Errorf("got the orders %q, want %q", orders, want)
	}
	expectNoSession(t, machine)
}

func TestFencingSendsAWrongIPMIPasswordOnlyTwice(t *testing.T) {
	f, machine, device := newIPMIMachine(t)
	var logins atomic.Int64
	tapIPMI(device, func(answer []byte) [][]byte {
		if sessionHeaderOf(answer).PayloadType == ipmitypes.PayloadTypeRAKPMessage2 {
			logins.Add(1)
		}
		return [][]byte{answer}
	})
	f.write("password", "wrong-one")
	expectError(t, device.Ask(t.Context()).Err, "the password is wrong")
	expectError(t, device.Set(t.Context(), power.Off, always), "the password is wrong")
	expectError(t, device.Ask(t.Context()).Err, "refused twice")
	if logins.Load() != 2 {
		t.Errorf("the BMC saw %d logins, want 2", logins.Load())
	}
	expectNoSession(t, machine)

	f.write("password", bmc.IPMIPassword)
	must(t, device.Ask(t.Context()).Err)
}

func TestFencingClosesTheIPMISessionOfARequestThatEnds(t *testing.T) {
	_, machine, device := newIPMIMachine(t)
	const answersInARequest = 5
	for last := range answersInARequest {
		ctx, cancel := context.WithCancel(t.Context())
		answers := 0
		tapIPMI(device, func(answer []byte) [][]byte {
			if answers == last {
				cancel()
			}
			answers++
			return [][]byte{answer}
		})
		expectError(t, device.Ask(ctx).Err, "context canceled")
		cancel()
	}
	expectNoSession(t, machine)
}

func TestFencingSkipsRepeatedAndDamagedIPMIPackets(t *testing.T) {
	_, _, device := newIPMIMachine(t)
	tapIPMI(device, func(answer []byte) [][]byte {
		// This is the head of an encrypted answer, whose one byte is too short to decrypt.
		const lengthAt = 14
		damaged := append(slices.Clone(answer[:lengthAt]), 1, 0, 0xff)
		damaged[5] = 0x80
		return [][]byte{[]byte("noise"), damaged, answer, answer}
	})
	if got := device.Ask(t.Context()); got.State != power.On {
		t.Errorf("got %+v, want On", got)
	}
}

func TestFencingTriesTheOtherCipherSuiteOnlyUntilOneWorks(t *testing.T) {
	_, _, device := newIPMIMachine(t)
	// The simulator has no suite 17.
	driver := device.driver.(*ipmi)
	driver.firstSuite.Store(1)
	must(t, device.Ask(t.Context()).Err)
	if got := cipherSuites[driver.firstSuite.Load()]; got != ipmitypes.CipherSuiteID3 {
		t.Errorf("the next request would start with suite %d", got)
	}
}

// tapIPMI has a device receive, in the place of each answer of its BMC, the packets that replace returns.
func tapIPMI(device *Device, replace func(answer []byte) [][]byte) {
	device.driver.(*ipmi).dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &tappedConn{Conn: conn, replace: replace}, err
	}
}

type tappedConn struct {
	net.Conn
	replace func([]byte) [][]byte
	waiting [][]byte
}

func (c *tappedConn) Read(buffer []byte) (int, error) {
	if len(c.waiting) == 0 {
		size, err := c.Conn.Read(buffer)
		if err != nil {
			return 0, err
		}
		c.waiting = c.replace(slices.Clone(buffer[:size]))
	}
	size := copy(buffer, c.waiting[0])
	c.waiting = c.waiting[1:]
	return size, nil
}
