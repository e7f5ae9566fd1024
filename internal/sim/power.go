package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

const (
	// bootTime is how long a kubelet takes to start once the manager has switched its machine on.
	bootTime = 30 * time.Second
	// darkTime is how long a dark device takes to fail.
	darkTime = 20 * time.Second
)

// DeviceTrouble is what is wrong with a machine's fence devices.
type DeviceTrouble uint8

// The troubles.
const (
	Sound DeviceTrouble = iota
	// Dark devices give no answer.
	Dark
	// Deaf devices accept a request to switch, and do nothing.
	Deaf
	// Stuck devices say PoweringOff in the place of Off.
	Stuck
	// Starting devices say PoweringOn in the place of On.
	Starting
)

// supply is a machine's power, and its entry in the device file.
type supply struct {
	// feeds says which are on. A machine without any has no entry.
	feeds []bool
	// wired is the machine that its devices really reach.
	wired    *Machine
	devices  []power.Device
	revision int
	tellUUID bool
	trouble  DeviceTrouble
	attached []string
	// booted is when a kubelet can run again.
	booted time.Duration
}

// Powered reports whether any feed is on.
func (m *Machine) Powered() bool { return len(m.feeds) == 0 || slices.Contains(m.feeds, true) }

// Wire gives the machine a new entry in the device file, with a device for each feed.
func (m *Machine) Wire(feeds int, tellUUID bool) {
	if len(m.feeds) != feeds {
		m.feeds = slices.Repeat([]bool{true}, feeds)
	}
	m.wired, m.tellUUID, m.revision = m, tellUUID, m.revision+1
	m.devices = nil
	for i := range feeds {
		m.devices = append(m.devices, power.Device{ID: fmt.Sprintf("%d.%d", i+1, m.revision), Name: fmt.Sprint("feed ", i+1)})
	}
	for _, r := range m.world.replicas {
		r.seeWiring(m.world.wiring())
	}
}

// SwapPlugs makes the devices of two machines reach each other's, and leaves the file as it is.
func (m *Machine) SwapPlugs(other *Machine) { m.wired, other.wired = other.wired, m.wired }

// Trouble sets what is wrong with its devices.
func (m *Machine) Trouble(trouble DeviceTrouble) { m.trouble = trouble }

// Switch sets the first so many feeds. With the last one the kubelet dies; with the first it starts after boot.
func (m *Machine) Switch(feeds int, on bool, boot time.Duration) {
	was := m.Powered()
	for i := range min(feeds, len(m.feeds)) {
		m.feeds[i] = on
	}
	if was && !m.Powered() {
		m.isolated = false
		m.Kill()
	} else if run := m.run; !was && on {
		m.booted = m.world.elapsed + boot
		m.world.After(boot, func() {
			if m.run == run {
				m.Revive(0)
			}
		})
	}
}

// Attach says whether the volume of a pod is attached to the machine.
func (m *Machine) Attach(pod string, attached bool) {
	if m.attached = slices.DeleteFunc(slices.Clone(m.attached), func(claim string) bool { return claim == claimOf(pod) }); attached {
		m.attached = append(m.attached, claimOf(pod))
	}
}

func claimOf(pod string) string { return "default/" + pod }

// ConfirmOff does what the fence command does, without its checks.
func (m *Machine) ConfirmOff() {
	m.Edit(func(n *kube.Node) {
		note, _ := json.Marshal(power.Word{At: m.world.stamp(), Renewed: m.lease.Renewed, Posted: n.Heartbeat})
		n.Notes[kube.ConfirmedOff] = string(note)
	})
}

func (m *Machine) uuid() string { return uuid.NewSHA1(uuid.Nil, []byte(m.Name)).String() }

func (w *World) wiring() power.Wiring {
	wiring := power.Wiring{ByNode: map[string][]power.Device{}}
	for _, m := range w.machines {
		wiring.ByNode[m.Name] = m.devices
	}
	return wiring
}

// serveDevices carries out a request that has reached a machine's devices.
func (m *Machine) serveDevices(r *action.Result) {
	w := m.world
	switch leader := w.leader(); {
	case r.Kind == action.AskPower:
		for i, device := range r.Devices {
			r.Answers = append(r.Answers, m.answer(i, device))
		}
	// The real loop stops a request that is no longer wanted.
	case m.trouble == Dark || leader == nil || leader.freezes > 0 || r.Kind == action.PowerOff && !leader.engine.MaySwitchOff(m.Name):
		r.Outcome = action.Lost
	default:
		w.landing(r.Request)
		if w.note(Writes, m.Name, strings.Replace(string(r.Kind), "power_", "switched ", 1)); m.trouble != Deaf {
			m.wired.Switch(len(m.feeds), r.Kind == action.PowerOn, bootTime)
		}
	}
}

func (m *Machine) answer(feed int, device power.Device) power.Answer {
	answer := power.Answer{Device: device, State: power.Off, At: m.world.Now()}
	switch {
	case m.trouble == Dark || feed >= len(m.wired.feeds):
		return power.Answer{Device: device, State: power.Unknown, Err: errorOf[action.Lost], At: answer.At}
	case m.wired.feeds[feed] && m.trouble == Starting:
		answer.State = power.Changing
	case m.wired.feeds[feed]:
		answer.State = power.On
	case m.trouble == Stuck:
		answer.State = power.Changing
	}
	if m.tellUUID && m.wired.node != nil {
		answer.UUID = m.wired.node.SystemUUID
	}
	return answer
}
