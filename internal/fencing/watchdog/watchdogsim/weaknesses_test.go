package watchdogsim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/manager"
)

// weakness breaks one rule, by changing what goes into the real state machines or comes out of them.
type weakness struct {
	// exposedBy is the fault that the rule is there for.
	exposedBy fault
	// resets says that the harm is a needless reset, and not a false proof.
	resets bool

	install   func(*world)
	update    func(*world, watchdog.Update) watchdog.Update
	kubelet   func(watchdog.Record) manager.Kubelet
	saysOff   func(*world, *machine) bool
	skipsRead bool
}

// showing has the leader see each record changed.
func showing(change func(*world, *watchdog.Record)) func(*world, watchdog.Update) watchdog.Update {
	return func(w *world, update watchdog.Update) watchdog.Update {
		update.Records = slices.Clone(update.Records)
		for i := range update.Records {
			change(w, &update.Records[i])
		}
		return update
	}
}

// writing has each write of an agent changed, or dropped.
func writing(change func(*world, *Host, *watchdog.Record) bool) func(*world) {
	return func(w *world) {
		w.Hooks.Writing = func(h *Host, record *watchdog.Record) bool { return change(w, h, record) }
	}
}

var weaknesses = map[string]weakness{
	"1: a write has no precondition": {
		exposedBy: writeLate,
		install: writing(func(_ *world, _ *Host, record *watchdog.Record) bool {
			record.Version = AnyVersion
			return true
		}),
	},
	"3: a permit lasts from its answer": {
		exposedBy: hearLateYeses,
		install: func(w *world) {
			w.Hooks.Answered = func(ward *Host, ask agent.Ask, yes bool) {
				ask.Sent = ward.Now()
				ward.Agent().Answered(ask, yes)
			}
		},
	},
	"3: one yes of four is a permit": {
		exposedBy: resetWithOneUnaware,
		install: func(w *world) {
			w.Hooks.Answered = func(ward *Host, ask agent.Ask, yes bool) {
				for _, ask.Witness = range w.Record(ward.Name).State.Witnesses {
					ward.Agent().Answered(ask, yes)
				}
			}
		},
	},
	"3: an agent does not turn to the API": {
		exposedBy: loseWitnesses,
		resets:    true,
		install: writing(func(w *world, h *Host, _ *watchdog.Record) bool {
			return w.Record(h.Name).State.Phase != watchdog.Armed
		}),
	},
	"4: a new agent opens the device at once": {
		exposedBy: crashAgainAndAgain,
		install: func(w *world) {
			w.Hooks.Started = func(h *Host) {
				if h.counting {
					_ = h.Operate(agent.Open)
				}
			}
		},
	},
	"5: a witness says yes after its acknowledgement": {
		exposedBy: resetUnawares,
		install: func(w *world) {
			w.Hooks.Answering = func(*Host, agent.Ask, bool) bool { return true }
		},
	},
	"6: half of the witnesses are enough for proof": {
		exposedBy: resetWithHalfUnaware,
		update: showing(func(_ *world, record *watchdog.Record) {
			if witnesses := record.State.Witnesses; len(witnesses) == 4 {
				record.State.Witnesses = witnesses[2:]
			}
		}),
	},
	"6: the timeout counts only twice": {
		exposedBy: dieSlowly,
		update:    showing(func(_ *world, record *watchdog.Record) { record.State.Timeout = record.State.Timeout * 2 / 3 }),
	},
	"6: renewals do not count": {
		exposedBy: resetWhileRenewing,
		update:    showing(func(_ *world, record *watchdog.Record) { record.State.Renewals = 0 }),
	},
	"6: a witness that is only silent counts as off": {
		exposedBy: resetWithHalfUnaware,
		saysOff:   func(w *world, m *machine) bool { return w.elapsed-m.heard > 2*renewal },
	},
	"7: a witness does not count its start as a yes": {
		exposedBy: restartWitnesses,
		install: func(w *world) {
			saidYes := map[*agent.Agent]bool{}
			w.Hooks.Answering = func(witness *Host, _ agent.Ask, yes bool) bool {
				saidYes[witness.Agent()] = saidYes[witness.Agent()] || yes
				return yes
			}
			w.Hooks.Writing = func(h *Host, record *watchdog.Record) bool {
				for i := range record.State.Reports {
					if !saidYes[h.Agent()] {
						record.State.Reports[i].SinceYes = time.Hour
					}
				}
				return true
			}
		},
	},
	"7: a witness says yes before it has read the API": {
		exposedBy: restartWitnessesBlind,
		install: func(w *world) {
			w.Hooks.Answering = func(witness *Host, _ agent.Ask, yes bool) bool { return yes || !witness.process.watch.listed }
		},
	},
	"8: the record says armed before the device runs": {
		exposedBy: cutWhileArming,
		install: writing(func(_ *world, _ *Host, record *watchdog.Record) bool {
			if record.State.Phase == watchdog.Arming {
				record.State.Phase = watchdog.Armed
				record.State.Timeout = timeout
			}
			return true
		}),
	},
	"8: the device stops before the record says disarmed": {
		exposedBy: stopWhileCut,
		install: writing(func(_ *world, h *Host, record *watchdog.Record) bool {
			if record.State.Phase == watchdog.Disarmed {
				_ = h.Operate(agent.Close)
			}
			h.Dud = record.State.Phase == watchdog.Disarmed
			return true
		}),
	},
	"9: proof outlasts its boot": {
		exposedBy: rebootWithoutAgent,
		kubelet:   func(record watchdog.Record) manager.Kubelet { return manager.Kubelet{BootID: record.State.BootID} },
	},
	"9: the record is not read again before proof": {exposedBy: deleteRevokedRecord, skipsRead: true},
}

// The checker must catch each weakness, in a run that it passes without that weakness.
func TestEachRuleIsNeeded(t *testing.T) {
	play := func(seed uint64, weak weakness, trouble fault) *world {
		w := newWorld(seed, []int{5}, weak)
		w.run(settling)
		trouble(w, pick(w, w.machines))
		w.run(long)
		return w
	}
	for name, weak := range weaknesses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := "was proved off while it ran"
			if weak.resets {
				want = "was reset for no reason"
			}
			for seed := range uint64(50) {
				faults := play(seed, weak, weak.exposedBy).checker.faults
				if len(faults) > 0 && strings.HasSuffix(faults[0], want) {
					play(seed, weakness{}, weak.exposedBy).report(t, seed)
					return
				}
			}
			t.Errorf("in no run did the checker find that a machine %s", want)
		})
	}
}
