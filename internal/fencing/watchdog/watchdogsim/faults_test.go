package watchdogsim

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// fault starts some trouble around one machine.
type fault func(w *world, m *machine)

// long outlasts any wait for proof.
const long = 35 * time.Second

// faults are mixed at random. The first few are simple, and the rest aim at one rule each.
var faults = []fault{
	loseMessages, delayMessages, cutOneWay, stallAgent, stallWatches, crashAgent, upgradeAgent, losePower,
	loseAPI, changeLeader, changePolicy, changePods, deleteRecord,

	dieSlowly, hearLateYeses, resetUnawares, resetWithHalfUnaware, resetWithOneUnaware, resetWhileRenewing,
	restartWitnesses, restartWitnessesBlind, crashAgainAndAgain, cutWhileArming, stopWhileCut, writeLate,
	rebootWithoutAgent, deleteRevokedRecord, loseWitnesses,
}

func (w *world) anyEnd() string {
	return pick(w, []string{API, peers, anyone, pick(w, w.machines).Name})
}

func loseMessages(w *world, m *machine) {
	w.impair(link{from: m.Name, to: w.anyEnd(), loss: w.dice.Float64()}, w.upTo(long))
}

func delayMessages(w *world, m *machine) {
	ends := []string{m.Name, w.anyEnd()}
	first := w.dice.IntN(2)
	w.impair(link{from: ends[first], to: ends[1-first], delay: w.upTo(3 * time.Second)}, w.upTo(long))
}

func cutOneWay(w *world, m *machine) {
	w.impair(link{from: w.anyEnd(), to: m.Name, loss: 1}, w.upTo(long))
}

func stallAgent(w *world, m *machine) {
	length := w.upTo(5 * time.Second)
	w.tell("the agent of %s stalls for %v", m.Name, length)
	w.checker.excuse(m, length)
	w.After(length, m.Stall())
}

func stallWatches(w *world, m *machine) {
	w.tell("the watches of %s and the leader stall", m.Name)
	m.StallWatch(w.upTo(long))
	w.leader.watch.Stall(w.upTo(long))
}

func crashAgent(w *world, m *machine) { w.crash(m, w.upTo(4*time.Second)) }

func upgradeAgent(w *world, m *machine) {
	w.tell("the agent of %s is upgraded", m.Name)
	m.StopAgent()
	w.After(time.Second+w.upTo(5*time.Second), m.StartAgent)
	// It exits only once it has disarmed.
	w.After(long+25*time.Second, m.StartAgent)
}

func losePower(w *world, m *machine) { w.cutPower(m, 15*time.Second+w.upTo(long)) }

func loseAPI(w *world, _ *machine) { w.cut(anyone, API, w.upTo(long)) }

func changeLeader(w *world, _ *machine) {
	w.tell("the leader changes")
	w.leader = newLeader(w)
}

func changePolicy(w *world, _ *machine) {
	w.resetAfter = watchdog.ShortestResetAfter + w.upTo(7*time.Second)
	w.paused = w.dice.IntN(3) == 0
	w.tell("resetAfter is %v; paused: %v", w.resetAfter, w.paused)
	w.After(w.upTo(10*time.Second), func() { w.paused = false })
}

func changePods(w *world, m *machine) {
	w.tell("%s has no stateful pod for a while", m.Name)
	m.SetNeeded(false)
	w.After(w.upTo(3*time.Second), func() { m.SetNeeded(true) })
}

func deleteRecord(w *world, m *machine) {
	w.tell("the record of %s is deleted", m.Name)
	w.Delete(m.Name)
}

func dieSlowly(w *world, m *machine) {
	m.diesSlowly = true
	w.cut(m.Name, anyone, long)
}

// hearLateYeses cuts a machine off while yeses are on their way to it.
func hearLateYeses(w *world, m *machine) {
	w.cut(m.Name, API, long)
	for delay := time.Duration(0); delay < 5; delay++ {
		w.After(delay*time.Second, func() { w.impair(link{from: peers, to: m.Name, delay: 2 * time.Second}, long) })
	}
	w.After(5*time.Second, func() { w.impair(link{from: m.Name, to: peers, loss: 1}, long) })
}

// resetUnawares revokes a machine that cannot see that, and that goes on asking its witnesses.
func resetUnawares(w *world, m *machine) {
	w.cut(m.Name, API, long)
	w.leader.resets[m.Name] = true
}

func resetWithHalfUnaware(w *world, m *machine) {
	witnesses := w.witnessesOf(m)
	for _, witness := range witnesses[:len(witnesses)/2] {
		w.cut(witness.Name, API, long)
	}
	resetUnawares(w, m)
}

func resetWithOneUnaware(w *world, m *machine) {
	if witnesses := w.witnessesOf(m); len(witnesses) > 0 {
		w.cut(witnesses[0].Name, API, long)
	}
	resetUnawares(w, m)
}

func resetWhileRenewing(w *world, m *machine) {
	w.cut(m.Name, peers, long)
	w.After(w.resetAfter*3/4, func() {
		m.lastYes = w.elapsed - time.Second
		m.diesSlowly = true
		resetUnawares(w, m)
	})
}

// restartWitnesses resets a machine whose kubelet has hung for a while, just as its witnesses forget their yeses.
func restartWitnesses(w *world, m *machine) {
	m.kubeletHangs = true
	w.After(long, func() { m.kubeletHangs = false })
	w.After(15*time.Second, func() {
		for _, witness := range w.witnessesOf(m) {
			w.crash(witness, 200*time.Millisecond)
		}
		resetUnawares(w, m)
	})
}

// restartWitnessesBlind restarts witnesses that have acknowledged, and keeps them from the API server.
func restartWitnessesBlind(w *world, m *machine) {
	resetUnawares(w, m)
	for _, witness := range w.witnessesOf(m) {
		witness.SetNeeded(false)
		w.After(time.Second, func() {
			w.cut(witness.Name, API, long)
			w.crash(witness, 0)
			witness.SetNeeded(true)
		})
	}
}

func crashAgainAndAgain(w *world, m *machine) {
	w.cut(m.Name, anyone, long)
	for at := time.Duration(0); at < long; at += 2 * time.Second {
		w.After(at, func() { w.crash(m, 100*time.Millisecond) })
	}
}

func cutWhileArming(w *world, m *machine) {
	m.SetNeeded(false)
	w.After(time.Second, func() {
		m.SetNeeded(true)
		w.After(w.upTo(50*time.Millisecond), func() { w.cut(m.Name, anyone, long) })
	})
}

func stopWhileCut(w *world, m *machine) {
	w.cut(m.Name, anyone, long)
	upgradeAgent(w, m)
}

// writeLate has the write that says Armed land after the one that says disarmed.
func writeLate(w *world, m *machine) {
	w.cut(m.Name, peers, long)
	w.impair(link{from: m.Name, to: API, delay: 8 * time.Second}, w.resetAfter/3)
	w.After(w.resetAfter/3, func() { m.SetNeeded(false) })
	w.After(7*time.Second, func() {
		w.cut(m.Name, API, long)
		m.SetNeeded(true)
	})
}

func rebootWithoutAgent(w *world, m *machine) {
	m.agentDelay = long
	w.cutPower(m, 15*time.Second)
	w.After(16*time.Second, func() { m.agentDelay = 0 })
}

// deleteRevokedRecord has an agent find its record gone before either it or the leader has caught up.
func deleteRevokedRecord(w *world, m *machine) {
	m.kubeletHangs = true
	m.StallWatch(long)
	w.leader.resets[m.Name] = true
	w.After(500*time.Millisecond, func() {
		w.leader.watch.Stall(long)
		deleteRecord(w, m)
	})
	w.After(long, func() { m.kubeletHangs = false })
}

func loseWitnesses(w *world, m *machine) {
	for _, witness := range w.witnessesOf(m) {
		w.cut(m.Name, witness.Name, long)
	}
}
