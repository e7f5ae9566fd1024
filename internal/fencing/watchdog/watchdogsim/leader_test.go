package watchdogsim

import (
	"strconv"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/manager"
)

const leaderName = "the leader"

// leader drives package manager as the fencing controller does.
type leader struct {
	w      *world
	ledger *manager.Ledger
	watch  *Watch
	drift  float64
	ticks  int
	// resets has the nodes that are to be reset although their witnesses may hear them.
	resets map[string]bool
}

// newLeader starts one that knows nothing. Its predecessor's writes may still be on their way.
func newLeader(w *world) *leader {
	l := &leader{w: w, ledger: manager.NewLedger(), drift: (w.dice.Float64() - 0.5) / 51, resets: map[string]bool{}}
	l.watch = w.Watch(leaderName, "", func(update watchdog.Update) {
		if tamper := w.weakness.update; tamper != nil {
			update = tamper(w, update)
		}
		l.ledger.Observe(l.at(w.elapsed), update)
	})
	w.After(0, l.tick)
	return l
}

func (l *leader) at(elapsed time.Duration) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(float64(elapsed) * (1 + l.drift)))
}

func (l *leader) tick() {
	if l.w.leader != l {
		l.watch.Close()
		return
	}
	l.w.After(100*time.Millisecond, l.tick)
	if _, sees := l.w.Trip(API, leaderName); !sees {
		return
	}
	l.ticks++
	if l.ticks%10 == 0 {
		l.assign()
	}
	for _, m := range l.w.machines {
		l.follow(m)
	}
}

func (l *leader) assign() {
	w := l.w
	var members []manager.Member
	for _, name := range l.ledger.Nodes() {
		record, _ := l.ledger.Record(name)
		m := w.machine(name)
		member := manager.Member{Record: record, Zone: m.zone, Heard: w.elapsed-m.heard < 20*time.Second}
		member.Wish.ResetAfter = w.resetAfter
		if !w.paused {
			member.Wish.Arm = watchdog.ArmWhenNeeded
		}
		members = append(members, member)
	}
	for i, orders := range manager.Assign(members) {
		if record := members[i].Record; manager.Differ(record, orders) {
			w.send(leaderName, API, func() { w.WriteOrders(record, orders) })
		}
	}
}

func (l *leader) kubelet(m *machine) manager.Kubelet {
	if tamper := l.w.weakness.kubelet; tamper != nil {
		record, _ := l.ledger.Record(m.Name)
		return tamper(record)
	}
	return manager.Kubelet{BootID: m.postedBootID, Heartbeat: strconv.Itoa(m.heartbeats), Heard: l.at(m.heard)}
}

func (l *leader) follow(m *machine) {
	w := l.w
	now := l.at(w.elapsed)
	record, _ := l.ledger.Record(m.Name)
	if record.State.Phase != watchdog.Armed {
		return
	}
	for _, name := range record.State.Witnesses {
		if witness := w.machine(name); w.saysOff(witness) {
			l.ledger.WitnessIsOff(m.Name, name, now, now)
		}
	}

	lost := l.ledger.Lost(now, m.Name, l.kubelet(m))
	if !record.Revoked() && (lost || l.resets[m.Name]) {
		orders := record.Orders
		orders.Revocation = watchdog.Revocation{Epoch: record.State.Epoch, Heartbeat: l.kubelet(m).Heartbeat, Lost: lost}
		w.send(leaderName, API, func() { w.WriteOrders(record, orders) })
	}
	if record.Revoked() {
		delete(l.resets, m.Name)
	}
	stillRevoked := w.Record(m.Name).Revoked() || w.weakness.skipsRead
	if l.ledger.VerdictOn(m.Name, l.kubelet(m)).Proves(now) && stillRevoked {
		w.checker.proved(m)
	}
}

// saysOff is what a machine's BMC says. Only the first has one.
func (w *world) saysOff(m *machine) bool {
	if w.weakness.saysOff != nil {
		return w.weakness.saysOff(w, m)
	}
	return m == w.machines[0] && m.BootID() == ""
}
