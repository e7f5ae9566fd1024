package watchdogsim

import (
	"fmt"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
)

// process is one run of an agent. It does for the state machine what package daemon does on a real machine.
type process struct {
	*Host
	agent *agent.Agent
	key   string
	watch *Watch
	// holdsDevice says that it has the device open.
	holdsDevice bool
	// stalls counts the reasons for which it does not run, and backlog has what waits for that.
	stalls  int
	backlog []func()
	// wakeAt is the true time of the timer that counts; 0 if none is set.
	wakeAt time.Duration
}

// Agent returns the agent that runs, or nil.
func (h *Host) Agent() *agent.Agent {
	if h.process == nil {
		return nil
	}
	return h.process.agent
}

// StartAgent starts an agent, unless one runs or the host is down.
func (h *Host) StartAgent() {
	if h.process != nil || !h.up {
		return
	}
	c := h.cluster
	c.started++
	p := &process{Host: h, key: fmt.Sprint("key", c.started)}
	jitter := float64(c.started%10) / 10
	p.agent = agent.New(agent.Config{Node: h.Name, BootID: h.bootID, Key: p.key, Address: h.Name, Jitter: jitter})
	p.agent.SetDevice(h.Device)
	p.agent.SetNeeded(h.needed)
	h.process = p
	p.startWatch()
	if c.Hooks.Started != nil {
		c.Hooks.Started(h)
	}
}

// StopAgent sends the agent SIGTERM.
func (h *Host) StopAgent() {
	if p := h.process; p != nil {
		p.handle(p.agent.Stop)
	}
}

// Crash ends the agent at once. The kernel then feeds its device one last time.
func (h *Host) Crash() {
	p := h.process
	if p == nil {
		return
	}
	h.process = nil
	p.watch.Close()
	if p.holdsDevice && h.counting {
		_ = h.Operate(agent.Feed) // Only opening can fail.
	}
}

// Stall keeps the agent from running, until resume is called.
func (h *Host) Stall() (resume func()) {
	p := h.process
	if p == nil {
		return func() {}
	}
	p.stalls++
	return func() {
		p.stalls--
		backlog := p.backlog
		p.backlog = nil
		for _, event := range backlog {
			p.run(event)
		}
	}
}

// StallWatch keeps the agent's present watch from delivering for a time.
func (h *Host) StallWatch(length time.Duration) {
	if h.process != nil {
		h.process.watch.Stall(length)
	}
}

// run has the process do something as soon as it runs, if it lives.
func (p *process) run(event func()) {
	switch {
	case p.process != p:
	case p.stalls > 0:
		p.backlog = append(p.backlog, event)
	default:
		event()
	}
}

// handle gives the agent some news, and has it decide.
func (p *process) handle(news func()) {
	p.run(func() {
		news()
		p.step()
	})
}

func (p *process) startWatch() {
	p.watch = p.cluster.Watch(p.Name, watchdog.ReaderID(p.Name), func(update watchdog.Update) {
		p.handle(func() { p.agent.Observe(p.Now(), update) })
	})
}

func (p *process) step() {
	now := p.Now()
	actions := p.agent.Step(now)
	for _, ask := range actions.Asks {
		p.ask(ask)
	}
	if actions.Write != nil {
		p.write(*actions.Write)
	}
	if actions.Relist {
		p.watch.Close()
		p.startWatch()
	}
	switch {
	case actions.Exit:
		p.Crash()
	case actions.Device != agent.Nothing:
		p.operate(actions.Device)
	default:
		p.wakeAfter(p.trueLength(actions.Next - now))
	}
}

func (p *process) wakeAfter(wait time.Duration) {
	env := p.cluster.env
	at := env.Elapsed() + wait
	if p.wakeAt != 0 && p.wakeAt <= at {
		return
	}
	p.wakeAt = at
	env.After(wait, func() {
		if p.wakeAt == at {
			p.wakeAt = 0
			p.run(p.step)
		}
	})
}

func (p *process) operate(op agent.DeviceOp) {
	finish := func() {
		err := p.Operate(op)
		p.holdsDevice = err == nil && op != agent.Close
		p.agent.DeviceDone(p.Now(), op, p.timeout, err)
	}
	var hesitation time.Duration
	if hook := p.cluster.Hooks.Hesitation; hook != nil {
		hesitation = hook(p.Host)
	}
	if hesitation == 0 {
		p.handle(finish)
		return
	}
	resume := p.Stall()
	p.handle(finish)
	p.cluster.env.After(hesitation, resume)
}

// ask is harsher than a real connection, in that a yes may still arrive after its request has timed out.
func (p *process) ask(ask agent.Ask) {
	c := p.cluster
	ended := false
	end := func(yes bool) {
		ended = true
		p.handle(func() {
			p.agent.Answered(ask, yes)
			if c.Hooks.Answered != nil {
				c.Hooks.Answered(p.Host, ask, yes)
			}
		})
	}
	c.env.After(p.trueLength(watchdog.AskTimeout), func() {
		if !ended {
			end(false)
		}
	})
	c.send(p.Name, ask.Address, func() {
		host := c.hosts[ask.Address]
		if host == nil || host.process == nil {
			return
		}
		witness := host.process
		witness.handle(func() {
			yes := witness.key == ask.Key && witness.agent.Asked(witness.Now(), p.Name, p.key, ask.Epoch)
			if c.Hooks.Answering != nil {
				yes = c.Hooks.Answering(host, ask, yes)
			}
			c.send(host.Name, p.Name, func() { end(yes) })
		})
	})
}

func (p *process) write(write agent.Write) {
	c := p.cluster
	ended := false
	end := func(outcome agent.Outcome, record watchdog.Record) {
		if !ended {
			ended = true
			p.handle(func() { p.agent.Written(p.Now(), outcome, record) })
		}
	}
	c.env.After(p.trueLength(write.Timeout), func() { end(agent.Failed, watchdog.Record{}) })
	if c.Hooks.Writing != nil && !c.Hooks.Writing(p.Host, &write.Record) {
		return
	}
	c.send(p.Name, API, func() {
		if write.Record.Version == AnyVersion {
			write.Record.Version = c.records[p.Name].Version
		}
		outcome, record := c.writeState(write.Record)
		c.send(API, p.Name, func() { end(outcome, record) })
	})
}

// AnyVersion is the Version of a write that has no precondition. Only a hook makes one.
const AnyVersion = ^uint64(0)
