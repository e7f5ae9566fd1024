package daemon

import (
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
)

// IsWard implements peer.Witness.
func (d *daemon) IsWard(key string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.agent.IsWard(key)
}

// Asked implements peer.Witness.
func (d *daemon) Asked(node, key, epoch string) (yes bool) {
	d.tell(func(now time.Duration) { yes = !d.exiting && d.agent.Asked(now, node, key, epoch) })
	return yes
}

// ask hands each request to the goroutine of its witness. An epoch has goroutines of its own.
func (d *daemon) ask(asks []agent.Ask) {
	for _, ask := range asks {
		if ask.Epoch != d.epoch {
			d.epoch = ask.Epoch
			for _, link := range d.links {
				close(link)
			}
			clear(d.links)
		}
		link := d.links[ask.Witness]
		if link == nil {
			// The agent has one request to a witness at a time, so a send never blocks.
			link = make(chan agent.Ask, 1)
			d.links[ask.Witness] = link
			go d.keepAsking(link)
		}
		link <- ask
	}
}

func (d *daemon) keepAsking(asks <-chan agent.Ask) {
	// A witness may take a moment to learn of a new epoch.
	const failuresWorthTelling = 3
	link := d.identity.NewLink()
	defer link.Close()
	failures := 0
	for ask := range asks {
		yes, err := link.Ask(ask.Address, ask.Key, d.Node, ask.Epoch)
		d.tell(func(time.Duration) { d.agent.Answered(ask, yes) })
		if yes {
			failures = 0
			continue
		}
		failures++
		if failures == failuresWorthTelling {
			d.Log.Warn("A witness does not say yes", "witness", ask.Witness, "address", ask.Address, "err", err)
		}
	}
}
