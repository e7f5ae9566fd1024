package integration

import (
	"net/http"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// fault begins some trouble for a manager, and returns how to end it.
type fault func(*controller) (end func())

func networkDown(m *controller) func() { return m.proxy.Outage() }

func shedding(m *controller) func() {
	return m.proxy.Refuse(proxy.Everything, http.StatusTooManyRequests)
}

func frozenManager(m *controller) func() { return m.c.freeze(m.Process) }

func frozenAPIServer(m *controller) func() { return m.c.freeze(m.c.cp.APIServer()) }

// freeze keeps a process from running, as a starved machine would.
func (c *cluster) freeze(frozen *process.Process) (thaw func()) {
	c.t.Helper()
	must(c.t, frozen.Freeze())
	return func() { must(c.t, frozen.Thaw()) }
}

// etcdOutOfSpace has the API server answer reads, and refuse writes.
func etcdOutOfSpace(m *controller) func() {
	must(m.c.t, m.c.cp.RefuseWrites(m.c.ctx))
	return func() { must(m.c.t, m.c.cp.AcceptWrites(m.c.ctx)) }
}

// expectNoRefusalBlinded allows only blind spells with no error: on a busy machine, answers really are late.
func (m *controller) expectNoRefusalBlinded() {
	m.c.t.Helper()
	expectEqual(m.c.t, "blind spells that an error began", 0, m.countLines(harness.LogBlind, `err="`))
}
