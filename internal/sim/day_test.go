// One goroutine and nine million heartbeats: the race detector would add minutes and find nothing.

//go:build !race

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

func TestADayOfOrdinaryTroubleDegradesNoNode(t *testing.T) {
	const day = 24 * time.Hour
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(random.Int64N(int64(most-least)))
	}
	config := sim.Defaults()
	config.Seed = 1
	w := sim.New(config)
	for i := range 1000 {
		m := w.AddMachine(sim.Spec{Name: fmt.Sprint("node-", i), Zone: fmt.Sprint("zone-", i%4)})
		m.Flake(0.01)
		at := between(0, day)
		for range i % 3 {
			w.After(at, func() { reboot(w, m, between(25*time.Second, 4*time.Minute)) })
			at += between(5*time.Minute, 10*time.Minute)
		}
	}
	for at := time.Duration(0); at < day; at += between(2*time.Minute, 30*time.Minute) {
		w.After(at, func() { w.After(between(time.Second, 90*time.Second), w.Outage()) })
	}
	marks := 0
	w.Hooks.Landing = func(r action.Request) {
		switch r.Kind {
		case action.SetDegraded:
			t.Errorf("%v: the healthy node %s is reported: %s", w.Elapsed(), r.Node.Name, r.Reason)
		case action.MarkUnknown:
			marks++
		}
	}
	w.Start()
	if err := w.Run(day); err != nil {
		t.Fatal(err)
	}
	if marks < 500 {
		t.Errorf("only %d reboots were noticed", marks)
	}
}
