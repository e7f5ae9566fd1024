package sim_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// reboot goes as a real one does: silence, then a Lease, then Ready=False, then True.
func reboot(w *sim.World, m *sim.Machine, away time.Duration) {
	m.Kill()
	m.Report(func(h *sim.Health) { h.Ready = false })
	w.After(away, func() { m.Revive(2 * time.Second) })
	w.After(away+45*time.Second, func() { m.Report(func(h *sim.Health) { h.Ready = true }) })
}

// dice draws the times of a day's troubles.
type dice struct {
	*rand.Rand
}

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

const day = 24 * time.Hour

// addRebootingMachines adds machines of which one renewal in a hundred fails at first.
// A third never reboot, a third reboot once, and a third twice within ten minutes.
func addRebootingMachines(w *sim.World, d dice, count int) {
	for i := range count {
		m := w.AddMachine(sim.Spec{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint("zone-", i%4)})
		m.Flake(0.01)
		at := d.between(0, day)
		for range i % 3 {
			w.After(at, func() { reboot(w, m, d.between(25*time.Second, 4*time.Minute)) })
			at += d.between(5*time.Minute, 10*time.Minute)
		}
	}
}

func addOutages(w *sim.World, d dice) {
	for at := time.Duration(0); at < day; at += d.between(2*time.Minute, 30*time.Minute) {
		w.After(at, func() {
			end := w.Outage()
			w.After(d.between(time.Second, 90*time.Second), end)
		})
	}
}

func TestADayOfOrdinaryTroubleDegradesNoNode(t *testing.T) {
	const machines = 200
	t.Parallel()
	config := sim.Defaults()
	config.Seed = 1
	w := sim.New(config)
	d := dice{rand.New(rand.NewPCG(1, 0))}
	addRebootingMachines(w, d, machines)
	addOutages(w, d)

	marks := 0
	w.Hooks.Landing = func(r action.Request) {
		switch r.Kind {
		case action.SetDegraded:
			t.Errorf("%v: the healthy node %s is reported: %s", w.Elapsed(), r.Node.Name, r.Why().Reason)
		case action.MarkUnknown:
			marks++
		}
	}
	w.Start()
	if err := w.Run(day); err != nil {
		t.Fatal(err)
	}
	if marks < machines/2 {
		t.Errorf("only %d reboots were noticed", marks)
	}
}
