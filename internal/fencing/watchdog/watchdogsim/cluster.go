// Package watchdogsim runs real agents on a virtual clock, with model devices, a model network and a model
// API server. Its own tests put the protocol through seeded faults. Package fencingsim uses it for the text
// scenarios and the simulate command.
package watchdogsim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
)

// API is the API server's name on the network.
const API = "the API server"

// watchRetry is how soon a watch tries again to get through.
const watchRetry = 500 * time.Millisecond

// Environment is time and the network.
type Environment interface {
	Elapsed() time.Duration
	After(wait time.Duration, do func())
	// Trip says how long a message that leaves now takes, and whether it arrives at all.
	Trip(from, to string) (took time.Duration, arrives bool)
}

// Hooks let a caller watch a run, or break a rule in it. Any may be nil.
type Hooks struct {
	// Stored sees each change of a record.
	Stored func(before, after watchdog.Record)
	// Reset sees each reset by a watchdog. The host is down, and stays so until it is booted.
	Reset func(*Host)
	// Started sees each new agent.
	Started func(*Host)
	// Hesitation says how long an agent stalls between its check and an operation on its device.
	Hesitation func(*Host) time.Duration
	// Answering may change a witness's answer, and Answered sees it arrive.
	Answering func(witness *Host, ask agent.Ask, yes bool) bool
	Answered  func(ward *Host, ask agent.Ask, yes bool)
	// Writing may change an agent's write, or drop it.
	Writing func(*Host, *watchdog.Record) (send bool)
}

// Cluster is the hosts, and the API server's records.
type Cluster struct {
	Hooks Hooks
	env   Environment
	hosts map[string]*Host
	// started counts the agents, to give each a key.
	started int

	records map[string]watchdog.Record
	version uint64
	// watches has the open ones by their readers' IDs, and under "" those that show all records.
	watches map[string][]*Watch
}

// New returns an empty cluster.
func New(env Environment) *Cluster {
	return &Cluster{
		env:     env,
		hosts:   map[string]*Host{},
		records: map[string]watchdog.Record{},
		watches: map[string][]*Watch{},
	}
}

// Host returns the host of a name, or nil.
func (c *Cluster) Host(name string) *Host { return c.hosts[name] }

// Record returns a stored record. Its Version is 0 if there is none.
func (c *Cluster) Record(node string) watchdog.Record { return c.records[node] }

// Records returns all stored records, in order.
func (c *Cluster) Records() []watchdog.Record {
	var records []watchdog.Record
	for _, name := range slices.Sorted(maps.Keys(c.records)) {
		records = append(records, c.records[name])
	}
	return records
}

// send has something happen at the other end of a trip, if the message gets there.
func (c *Cluster) send(from, to string, arrive func()) {
	if took, arrives := c.env.Trip(from, to); arrives {
		c.env.After(took, arrive)
	}
}

// WriteOrders stores the manager's part of a record, unless the record has changed since it was read.
func (c *Cluster) WriteOrders(read watchdog.Record, orders watchdog.Orders) (stored bool) {
	record := c.records[read.Node]
	if record.Version != read.Version {
		return false
	}
	record.Orders = orders
	c.store(record)
	return true
}

func (c *Cluster) writeState(write watchdog.Record) (agent.Outcome, watchdog.Record) {
	record, exists := c.records[write.Node]
	switch {
	case !exists && write.Version != 0:
		return agent.Missing, record
	case record.Version != write.Version:
		return agent.Conflict, record
	case !exists:
		record = watchdog.Record{Node: write.Node, UID: fmt.Sprint("record-", c.version)}
		record.Readers = []string{watchdog.ReaderID(write.Node)}
	}
	record.State = write.State
	return agent.Stored, c.store(record)
}

// Delete deletes a record.
func (c *Cluster) Delete(node string) {
	before, exists := c.records[node]
	if !exists {
		return
	}
	delete(c.records, node)
	for _, reader := range append([]string{""}, before.Readers...) {
		c.publish(reader, before, true)
	}
}

func (c *Cluster) store(record watchdog.Record) watchdog.Record {
	before := c.records[record.Node]
	c.version++
	record.Version = c.version
	c.records[record.Node] = record
	if c.Hooks.Stored != nil {
		c.Hooks.Stored(before, record)
	}
	c.publish("", record, false)
	for _, reader := range record.Readers {
		c.publish(reader, record, false)
	}
	for _, reader := range before.Readers {
		if !slices.Contains(record.Readers, reader) {
			c.publish(reader, before, true)
		}
	}
	return record
}

func (c *Cluster) publish(reader string, record watchdog.Record, gone bool) {
	for _, w := range c.watches[reader] {
		if w.listed {
			w.pending = append(w.pending, watchdog.Update{Records: []watchdog.Record{record}, Gone: gone})
			w.pump()
		}
	}
}

// Watch is a list and the watch that follows it. It loses nothing, but may be held up for any time.
type Watch struct {
	cluster        *Cluster
	client, reader string
	deliver        func(watchdog.Update)

	listed, closed, pumping bool
	pending                 []watchdog.Update
	stalledUntil            time.Duration
}

// Watch shows a client the records of one reader, or given "" all records.
func (c *Cluster) Watch(client, reader string, deliver func(watchdog.Update)) *Watch {
	w := &Watch{cluster: c, client: client, reader: reader, deliver: deliver}
	c.watches[reader] = append(c.watches[reader], w)
	w.list()
	return w
}

func (w *Watch) list() {
	c := w.cluster
	took, arrives := c.env.Trip(w.client, API)
	if w.closed {
		return
	}
	if !arrives {
		c.env.After(watchRetry, w.list)
		return
	}
	c.env.After(took, func() {
		list := watchdog.Update{Complete: true}
		for _, record := range c.records {
			if w.reader == "" || slices.Contains(record.Readers, w.reader) {
				list.Records = append(list.Records, record)
			}
		}
		slices.SortFunc(list.Records, func(a, b watchdog.Record) int { return int(a.Version) - int(b.Version) })
		w.listed = true
		w.pending = []watchdog.Update{list}
		w.pump()
	})
}

// pump sends what is pending, one batch at a time so that nothing is overtaken.
func (w *Watch) pump() {
	if w.pumping || w.closed || len(w.pending) == 0 {
		return
	}
	env := w.cluster.env
	w.pumping = true
	var batch []watchdog.Update
	took, arrives := env.Trip(API, w.client)
	if arrives && env.Elapsed() >= w.stalledUntil {
		batch, w.pending = w.pending, nil
	} else {
		took = watchRetry
	}
	env.After(took, func() {
		for _, update := range batch {
			if !w.closed {
				w.deliver(update)
			}
		}
		w.pumping = false
		w.pump()
	})
}

// Stall keeps the watch from delivering for a time.
func (w *Watch) Stall(length time.Duration) { w.stalledUntil = w.cluster.env.Elapsed() + length }

// Close ends the watch.
func (w *Watch) Close() {
	w.closed = true
	open := w.cluster.watches
	open[w.reader] = slices.DeleteFunc(slices.Clone(open[w.reader]), func(other *Watch) bool { return other == w })
}
