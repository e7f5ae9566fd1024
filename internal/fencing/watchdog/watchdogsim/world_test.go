package watchdogsim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
)

const (
	// anyone matches every end of a link, and peers every end but the API server.
	anyone, peers = "*", "any peer"
	timeout       = 3 * time.Second
	renewal       = 2 * time.Second
)

// world is one seeded run: the clock, the network, the machines and the manager.
type world struct {
	*Cluster
	dice    *rand.Rand
	elapsed time.Duration
	// timers has the latest first.
	timers []timer
	links  []*link

	machines   []*machine
	resetAfter time.Duration
	paused     bool
	leader     *leader
	weakness   weakness
	checker    checker
	story      []string
}

type timer struct {
	at time.Duration
	do func()
}

// link is trouble for the messages from one end to another.
type link struct {
	from, to string
	loss     float64
	delay    time.Duration
}

// machine is a host with a kubelet.
type machine struct {
	*Host
	zone  string
	boots int
	// bootTime is how long it stays down after a reset, and agentDelay how much later than its kubelet its agent starts.
	bootTime, agentDelay time.Duration
	kubeletHangs         bool
	// runsPods says that this boot's kubelet has reached the API server, and so may have started its pods.
	runsPods bool
	// postedBootID, heartbeats and heard are what the API server has from its kubelet.
	postedBootID string
	heartbeats   int
	heard        time.Duration
	// diesSlowly has its agent make the most of its last permit, which began at about lastYes.
	diesSlowly bool
	lastYes    time.Duration
}

func newWorld(seed uint64, sizes []int, weak weakness) *world {
	w := &world{dice: rand.New(rand.NewPCG(seed, 1)), weakness: weak}
	w.Cluster = New(w)
	w.checker = newChecker(w)
	w.resetAfter = pick(w, []time.Duration{3 * time.Second, 5 * time.Second, 10 * time.Second})
	w.Hooks = Hooks{Reset: w.afterReset, Hesitation: w.hesitation, Answered: w.noteYes, Stored: w.checker.stored}
	if weak.install != nil {
		weak.install(w)
	}
	for i := range pick(w, sizes) {
		spec := Spec{Name: fmt.Sprint("n", i), Timeout: timeout, Drift: (w.dice.Float64() - 0.5) / 51}
		m := &machine{Host: w.AddHost(spec), zone: fmt.Sprint("zone", i%3), bootTime: 15 * time.Second}
		w.machines = append(w.machines, m)
		m.SetNeeded(true)
		w.After(w.upTo(time.Second), func() { w.boot(m) })
	}
	w.leader = newLeader(w)
	return w
}

func pick[T any](w *world, choices []T) T { return choices[w.dice.IntN(len(choices))] }

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(longest)))
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%8.3f ", w.elapsed.Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) Elapsed() time.Duration { return w.elapsed }

func (w *world) After(wait time.Duration, do func()) {
	at := w.elapsed + max(wait, 0)
	i := sort.Search(len(w.timers), func(i int) bool { return w.timers[i].at <= at })
	w.timers = slices.Insert(w.timers, i, timer{at: at, do: do})
}

func (w *world) run(length time.Duration) {
	end := w.elapsed + length
	for len(w.checker.faults) == 0 && w.timers[len(w.timers)-1].at <= end {
		next := w.timers[len(w.timers)-1]
		w.timers = w.timers[:len(w.timers)-1]
		w.elapsed = next.at
		next.do()
	}
	w.elapsed = end
}

func (w *world) Trip(from, to string) (time.Duration, bool) {
	matches := func(pattern, end string) bool {
		return pattern == end || pattern == anyone || pattern == peers && end != API
	}
	took := time.Millisecond + w.upTo(10*time.Millisecond)
	for _, l := range w.links {
		if !matches(l.from, from) || !matches(l.to, to) {
			continue
		}
		if w.dice.Float64() < l.loss {
			return 0, false
		}
		took += l.delay
	}
	return took, true
}

// impair puts trouble on a link for a time.
func (w *world) impair(l link, length time.Duration) {
	w.tell("%s to %s: loss %.1f, delay %v, for %v", l.from, l.to, l.loss, l.delay, length)
	w.links = append(w.links, &l)
	w.checker.impaired(l, length)
	w.After(length, func() { w.links = slices.DeleteFunc(w.links, func(other *link) bool { return other == &l }) })
}

// cut stops all messages between two ends for a time.
func (w *world) cut(a, b string, length time.Duration) {
	w.impair(link{from: a, to: b, loss: 1}, length)
	w.impair(link{from: b, to: a, loss: 1}, length)
}

func (w *world) machine(name string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.Name == name })]
}

func (w *world) boot(m *machine) {
	if m.BootID() != "" {
		return
	}
	m.boots++
	bootID := fmt.Sprint("boot", m.boots)
	m.Boot(bootID)
	m.runsPods, m.kubeletHangs, m.diesSlowly = false, false, false
	w.tell("%s boots", m.Name)
	w.After(m.agentDelay, m.StartAgent)

	// A kubelet posts its boot ID a moment after its first heartbeat.
	var beat func()
	beat = func() {
		if m.BootID() != bootID {
			return
		}
		if _, arrives := w.Trip(m.Name, API); arrives && !m.kubeletHangs {
			if m.runsPods {
				m.postedBootID = bootID
			}
			m.runsPods = true
			m.heartbeats++
			m.heard = w.elapsed
		}
		w.After(renewal, beat)
	}
	beat()
}

func (w *world) afterReset(h *Host) {
	m := w.machine(h.Name)
	w.tell("%s is reset", m.Name)
	w.checker.reset(m)
	w.After(m.bootTime, func() { w.boot(m) })
}

func (w *world) noteYes(ward *Host, _ agent.Ask, yes bool) {
	if yes {
		w.machine(ward.Name).lastYes = w.elapsed
	}
}

// hesitation is the worst that an agent can do: it stalls before its last feed, and dies just before the next is due.
func (w *world) hesitation(h *Host) time.Duration {
	const almostTimeout = timeout - 50*time.Millisecond
	m := w.machine(h.Name)
	if !m.diesSlowly || w.elapsed+watchdog.AskPeriod+100*time.Millisecond < m.lastYes+w.resetAfter {
		return 0
	}
	m.diesSlowly = false
	w.checker.excuse(m, 2*timeout)
	stall := almostTimeout - watchdog.AskPeriod
	w.After(stall+time.Millisecond, func() { m.Stall() })
	w.After(stall+almostTimeout, func() { w.crash(m, 5*time.Second) })
	return stall
}

func (w *world) crash(m *machine, downFor time.Duration) {
	w.tell("the agent of %s crashes", m.Name)
	w.checker.excuse(m, downFor)
	m.Crash()
	w.After(downFor, m.StartAgent)
}

func (w *world) cutPower(m *machine, downFor time.Duration) {
	w.tell("%s loses power for %v", m.Name, downFor)
	m.PowerOff()
	w.After(downFor, func() { w.boot(m) })
}

func (w *world) witnessesOf(m *machine) []*machine {
	var witnesses []*machine
	for _, name := range w.Record(m.Name).State.Witnesses {
		witnesses = append(witnesses, w.machine(name))
	}
	return witnesses
}
