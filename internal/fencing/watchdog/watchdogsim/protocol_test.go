package watchdogsim

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

var seeds = flag.Uint64("seeds", 60, "how many runs of mixed faults to make")

// settling is long enough for all agents to start and arm.
const settling = 8 * time.Second

var allSizes = []int{3, 4, 5, 6}

func (w *world) report(t *testing.T, seed uint64) {
	t.Helper()
	if len(w.checker.faults) > 0 {
		t.Fatalf("seed %d, resetAfter %v: %s\n%s", seed, w.resetAfter, w.checker.faults[0], strings.Join(w.story, "\n"))
	}
}

// Each run has some faults at once, and then must heal.
func TestMixedFaults(t *testing.T) {
	t.Parallel()
	proofs := 0
	for seed := range *seeds {
		w := newWorld(seed, allSizes, weakness{})
		w.run(settling)
		faults[seed%uint64(len(faults))](w, pick(w, w.machines))
		for range w.dice.IntN(6) {
			w.After(w.upTo(20*time.Second), func() { pick(w, faults)(w, pick(w, w.machines)) })
		}
		w.run(2 * time.Minute)
		w.checker.allArmed()
		w.report(t, seed)
		proofs += len(w.checker.provedAt)
	}
	if proofs < int(*seeds)/10 {
		t.Errorf("%d runs gave only %d proofs, so the checker has seen too little", *seeds, proofs)
	}
}

// dies has a machine fail in some way, and be proved off in time.
func dies(how fault) fault {
	return func(w *world, m *machine) {
		m.bootTime = long
		w.checker.excuse(m, long)
		began := w.elapsed
		how(w, m)
		w.run(long)
		w.checker.provedInTime(m, began)
	}
}

// promises are the events of the manual's table. In none may a machine reset, except one that dies.
var promises = map[string]fault{
	"a node loses power": dies(func(w *world, m *machine) { w.cutPower(m, long) }),
	"a node is cut off":  dies(func(w *world, m *machine) { w.cut(m.Name, anyone, long) }),
	"a node hangs": dies(func(_ *world, m *machine) {
		m.kubeletHangs = true
		m.Stall()
	}),
	"an agent freezes": dies(func(_ *world, m *machine) { m.Stall() }),
	"a node dies with its witnesses' API server": dies(func(w *world, m *machine) {
		for _, witness := range w.witnessesOf(m) {
			witness.StallWatch(time.Hour)
		}
		w.cutPower(m, long)
	}),
	"a zone of three loses power": func(w *world, m *machine) {
		began := w.elapsed
		zone := slices.DeleteFunc(slices.Clone(w.machines), func(other *machine) bool { return other.zone != m.zone })
		for _, victim := range zone {
			w.cutPower(victim, long)
		}
		w.run(long)
		for _, victim := range zone {
			w.checker.provedInTime(victim, began)
		}
	},
	"a node dies while the API is down for ten minutes": func(w *world, m *machine) {
		w.cut(anyone, API, 10*time.Minute)
		w.run(time.Minute)
		w.cutPower(m, 9*time.Minute+long)
		w.run(9 * time.Minute)
		back := w.elapsed
		w.run(long)
		w.checker.provedInTime(m, back)
	},
	"a node dies while the API server is slow": func(w *world, m *machine) {
		w.impair(link{from: anyone, to: API, delay: 1200 * time.Millisecond}, long)
		w.impair(link{from: API, to: anyone, delay: 1200 * time.Millisecond}, long)
		// Each of the report, the revocation and the acknowledgement takes longer.
		slowed := w.elapsed + 10*time.Second
		w.cutPower(m, long)
		w.run(long)
		w.checker.provedInTime(m, slowed)
	},
	"a node loses all its witnesses": func(w *world, m *machine) {
		lost := w.Record(m.Name).State.Witnesses
		loseWitnesses(w, m)
		w.run(long - time.Second)
		state := w.Record(m.Name).State
		hasOthers := state.Phase == watchdog.Armed && !slices.Contains(state.Witnesses, lost[0])
		if othersExist := len(w.machines)-1-len(lost) >= 2; hasOthers != othersExist {
			w.checker.fail("%s is %q with the witnesses %v", m.Name, state.Phase, state.Witnesses)
		}
	},
	"the network drops for less than L - 2 s": func(w *world, _ *machine) {
		w.cut(anyone, anyone, w.resetAfter-2*time.Second)
	},
	"a node drops out for less than L - 2 s": func(w *world, m *machine) {
		w.cut(m.Name, anyone, w.resetAfter-2*time.Second)
	},
	"all agents are upgraded at once": func(w *world, _ *machine) {
		for _, m := range w.machines {
			upgradeAgent(w, m)
		}
	},
	"all records are deleted": func(w *world, _ *machine) {
		for _, m := range w.machines {
			deleteRecord(w, m)
		}
	},
	"an agent disarms, and never hears that it has": func(w *world, m *machine) {
		w.impair(link{from: API, to: m.Name, loss: 1}, long)
		changePods(w, m)
		w.run(long)
	},
	"the cluster is paused, and then its network fails": func(w *world, _ *machine) {
		w.paused = true
		w.run(3 * time.Second)
		w.cut(anyone, anyone, long)
		w.run(long)
		w.paused = false
	},
	"nothing happens": func(w *world, _ *machine) {
		before := w.checker.writes
		w.run(long)
		if writes := w.checker.writes - before; writes > 0 {
			w.checker.fail("a healthy cluster made %d writes", writes)
		}
	},
}

func TestPromises(t *testing.T) {
	for name, event := range promises {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds/25 + 1 {
				size := []int{3, 5, 9, 4, 6}[seed%5]
				w := newWorld(seed, []int{size}, weakness{})
				w.checker.strict = true
				w.run(settling + w.upTo(time.Second))
				w.checker.allArmed()
				event(w, pick(w, w.machines))
				w.run(long)
				w.checker.allArmed()
				w.report(t, seed)
			}
		})
	}
}
