package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// shortestPatience is the least time without a yes that makes a witness unreachable.
	shortestPatience = 5 * time.Second
	// unreachableFor is how long a former witness is remembered as unreachable.
	unreachableFor = 10 * time.Minute
)

// Ask is one request for a yes.
type Ask struct {
	// Witness is the node that is asked. The peer at Address must prove that it has Key.
	Witness, Address, Key string
	Epoch                 string
	// Sent is no later than the moment at which the request leaves.
	Sent time.Duration
}

// permit is what allows the agent to feed its device in the present epoch.
type permit struct {
	began time.Duration
	links map[string]*link
	// askDue is when the witnesses are next asked.
	askDue time.Duration
	// renewed is when the latest renewal that worked was sent; 0 if none has.
	renewed time.Duration
	// unreachable says when each of some witnesses was last found to be so. It outlasts the epoch.
	unreachable map[string]time.Duration
}

// link is the requests to one witness.
type link struct {
	inFlight, due bool
	// yes is when the latest request that got a yes was sent; 0 if none has.
	yes time.Duration
}

func (p *permit) begin(witnesses []string, now time.Duration) {
	*p = permit{began: now, askDue: now, links: map[string]*link{}, unreachable: p.unreachable}
	for _, name := range witnesses {
		p.links[name] = &link{}
	}
}

// witnessed returns the latest time since which enough witnesses have said yes; 0 if they never have.
func (p *permit) witnessed() time.Duration {
	if len(p.links) == 0 {
		return 0
	}
	yeses := make([]time.Duration, 0, 4)
	for _, link := range p.links {
		yeses = append(yeses, link.yes)
	}
	slices.Sort(yeses)
	return yeses[len(yeses)-watchdog.PermitQuorum(len(yeses))]
}

// start returns when the latest permit began; 0 if there has been none.
func (p *permit) start() time.Duration { return max(p.witnessed(), p.renewed) }

func (a *Agent) hasPermit() bool {
	start := a.permit.start()
	return start > 0 && a.now < start+a.resetAfter
}

func (a *Agent) allWitnessesSaidYes() bool {
	for _, link := range a.permit.links {
		if link.yes == 0 {
			return false
		}
	}
	return true
}

// lostWitnesses reports whether the agent has lived on renewals alone for a whole permit.
func (a *Agent) lostWitnesses() bool { return a.reached(a.permit.witnessed() + a.resetAfter) }

// renewalIsDue reports whether a third of the permit is gone, and the witnesses have not given a new one.
func (a *Agent) renewalIsDue() bool {
	if a.stage != armed {
		return false
	}
	// A shorter wait would have healthy agents write between two rounds of asking.
	wait := max(a.resetAfter/3, 1600*time.Millisecond)
	wait -= time.Duration(a.config.Jitter * float64(wait) / 10)
	return a.reached(a.permit.start() + wait)
}

func (a *Agent) asksWitnesses() bool {
	return a.stage == starting || a.stage == armed || a.stage == disarming
}

func (a *Agent) nextAsks() []Ask {
	p := &a.permit
	if !a.asksWitnesses() || len(p.links) == 0 {
		return nil
	}
	if a.stage == starting && a.own.State.Epoch != a.epoch {
		// The witnesses cannot know this epoch yet, so their silence is not their fault.
		p.began = a.now
		return nil
	}
	newRound := a.reached(p.askDue)
	if newRound {
		p.askDue = a.now + watchdog.AskPeriod
		a.reached(p.askDue)
	}

	var asks []Ask
	for _, name := range a.witnesses {
		link := p.links[name]
		link.due = link.due || newRound
		witness, seen := a.records[name]
		if !link.due || link.inFlight || !seen {
			continue
		}
		link.due = false
		link.inFlight = true
		state := witness.State
		asks = append(asks, Ask{Witness: name, Address: state.Address, Key: state.Key, Epoch: a.epoch, Sent: a.now})
	}
	return asks
}

// Answered takes in the end of a request. Anything but a yes is a no.
func (a *Agent) Answered(ask Ask, yes bool) {
	link := a.permit.links[ask.Witness]
	if ask.Epoch != a.epoch || link == nil {
		return
	}
	link.inFlight = false
	if yes {
		link.yes = max(link.yes, ask.Sent)
		delete(a.permit.unreachable, ask.Witness)
	}
}

// unreachableWitnesses returns those that the manager should replace, and should not assign again for now.
func (a *Agent) unreachableWitnesses() []string {
	p := &a.permit
	patience := shortestPatience
	if a.stage != starting {
		patience = max(patience, a.resetAfter)
	}
	for name, link := range p.links {
		if a.asksWitnesses() && a.reached(max(link.yes, p.began)+patience) {
			p.unreachable[name] = a.now
		}
	}
	maps.DeleteFunc(p.unreachable, func(_ string, found time.Duration) bool { return a.reached(found + unreachableFor) })
	return slices.Sorted(maps.Keys(p.unreachable))
}
