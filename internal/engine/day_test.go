// One goroutine and nine million heartbeats: the race detector would add minutes and find nothing.

//go:build !race

package engine_test

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
)

// reboot goes as a real one does: silence, then a Lease, then Ready=False, then True.
func (w *world) reboot(m *machine, away time.Duration) {
	m.alive = false
	w.after(away, func() {
		m.alive = true
		w.renew(m)
		w.after(2*time.Second, func() { m.ready = false; w.postStatus(m) })
		w.after(40*time.Second, func() { m.ready = true })
	})
}

func TestADayOfOrdinaryTroubleDegradesNoNode(t *testing.T) {
	const day = 24 * time.Hour
	t.Parallel()
	w := newWorld(t, 1, defaults())
	for _, zone := range []string{"a", "b", "c", "d"} {
		w.addMachines(zone, 250)
	}
	for i, m := range w.machines {
		m.failures = 0.01
		at := w.between(0, day)
		for range i % 3 {
			w.after(at, func() { w.reboot(m, w.between(25*time.Second, 4*time.Minute)) })
			at += w.between(5*time.Minute, 10*time.Minute)
		}
	}
	for at := time.Duration(0); at < day; at += w.between(2*time.Minute, 30*time.Minute) {
		w.after(at, func() { w.down = true })
		w.after(at+w.between(time.Second, 90*time.Second), func() { w.down = false })
	}
	w.start()
	w.run(day)

	if reports := w.when(action.SetDegraded, nil); len(reports) > 0 {
		t.Errorf("healthy nodes were reported at %v", reports)
	}
	if marks := len(w.when(action.MarkUnknown, nil)); marks < 500 {
		t.Errorf("only %d reboots were noticed", marks)
	}
}
