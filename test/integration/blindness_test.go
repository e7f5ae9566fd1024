package integration

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// fault begins something that blinds a manager, and returns how to end it.
type fault func(*controller) (end func())

func refusing(status int) fault {
	return func(m *controller) func() { return m.proxy.Refuse(proxy.Everything, status) }
}

func networkDown(m *controller) func() { return m.proxy.Outage() }

func hanging(m *controller) func() { return m.proxy.Hold(proxy.Everything) }

func frozenManager(m *controller) func() { return m.c.freeze(m.Process) }

func frozenAPIServer(m *controller) func() { return m.c.freeze(m.c.cp.APIServer()) }

func frozenEtcd(m *controller) func() { return m.c.freeze(m.c.cp.EtcdServer()) }

func (c *cluster) freeze(frozen *process.Process) (thaw func()) {
	must(c.t, frozen.Freeze())
	return func() { must(c.t, frozen.Thaw()) }
}

func etcdOutOfSpace(m *controller) func() {
	must(m.c.t, m.c.cp.RefuseWrites(m.c.ctx))
	return func() { must(m.c.t, m.c.cp.AcceptWrites(m.c.ctx)) }
}

// expectOnlyDead waits for a node to be marked and tainted within two grace periods of a time, and
// fails the test if any of the live ones was ever marked.
func (c *cluster) expectOnlyDead(dead *kubelet.Kubelet, from time.Time, grace time.Duration, live []*kubelet.Kubelet) {
	c.t.Helper()
	notAfter(c.t, "Unknown", c.nodes.ever(dead.Name(), objects.Unknown).At, from, 2*grace)
	c.awaitNoExecute(dead)
	time.Sleep(quiet)
	for _, k := range live {
		c.nodes.never(k.Name(), objects.Unknown)
	}
}

// expectNoRefusalBlinded allows only blind spells with no error: on a busy machine, answers really are late.
func (m *controller) expectNoRefusalBlinded() {
	m.c.t.Helper()
	expectEqual(m.c.t, "blind spells that an error began", 0, m.countLines(harness.LogBlind, `err="`))
}

func TestTimeSpentBlindIsNotSilence(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		fault fault
		flag  string
	}{
		"network down":                        {networkDown, noElection},
		"429":                                 {refusing(http.StatusTooManyRequests), noElection},
		"500":                                 {refusing(http.StatusInternalServerError), noElection},
		"503":                                 {refusing(http.StatusServiceUnavailable), noElection},
		"requests hang":                       {hanging, noElection},
		"API server frozen":                   {frozenAPIServer, noElection},
		"etcd frozen":                         {frozenEtcd, noElection},
		"manager frozen":                      {frozenManager, noElection},
		"etcd out of space":                   {etcdOutOfSpace, noElection},
		"etcd out of space, with an election": {etcdOutOfSpace, "--leader-elect-retry-period=500ms"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			live, dead := c.addNodes("a", 3), c.addNode("dead")
			manager := c.startManager(scenario.flag)
			c.awaitAdmitted(append(live, dead)...)

			// The kubelets suffer too, and come back a moment later than the manager does.
			silence(append(live, dead)...)
			end := scenario.fault(manager)
			time.Sleep(grace + 2*time.Second)
			ended := time.Now()
			end()
			time.Sleep(renewInterval / 2)
			each(live, (*kubelet.Kubelet).Resume)

			c.expectOnlyDead(dead, ended, grace, live)
			notBefore(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, ended, 2*renewInterval)
			manager.awaitLog(harness.LogBlind).awaitLog(harness.LogSightIsBack)
		})
	}
}

func TestAPIServerRestartMarksOnlyTheNodeThatNeverReturns(t *testing.T) {
	const longGrace = 10 * time.Second
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	manager := c.startManager(noElection, "--node-monitor-grace-period="+longGrace.String())
	c.awaitAdmitted(append(live, dead)...)

	silence(append(live, dead)...)
	c.cp.StopAPIServer()
	time.Sleep(longGrace)
	starting, cancel := context.WithTimeout(c.ctx, startupPatience)
	defer cancel()
	restarted := time.Now()
	ready := make(chan error, 1)
	go func() { ready <- c.cp.StartAPIServer(starting) }()
	// An API server answers well before it calls itself ready, and the kubelets' time runs from then.
	must(t, manager.WaitUntil(starting, "get an answer", func() bool {
		return manager.proxy.Count(proxy.All(sentSince(restarted), succeeded)) > 0
	}))
	time.Sleep(3 * time.Second)
	each(live, (*kubelet.Kubelet).Resume)
	must(t, <-ready)

	c.expectOnlyDead(dead, time.Now(), longGrace, live)
	manager.awaitLog(harness.LogSightIsBack)
}

func TestSlowAPIServerDelaysButDoesNotMislead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	c.addPod("pod", "dead", objects.TolerateDownNode(0)...)
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	manager.proxy.Delay(proxy.Everything, 1200*time.Millisecond)
	dead.Silence()

	c.pods.ever("pod", objects.Terminating)
	for _, k := range live {
		c.nodes.never(k.Name(), objects.Unknown)
	}
}

func TestFlappingAPIServerDoesNotDelayDetectionForEver(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	manager := c.startManager(noElection)
	c.awaitAdmitted(append(live, dead)...)

	last := dead.Silence()
	eventually(t, "the dead node is Unknown", func() bool {
		end := manager.proxy.Outage()
		time.Sleep(time.Second)
		end()
		time.Sleep(3 * renewInterval / 2) // Never as long as the wait that follows blindness.
		return objects.Unknown(c.node("dead"))
	})

	notBefore(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, last.Sent, grace)
	for _, k := range live {
		c.nodes.never(k.Name(), objects.Unknown)
	}
}

func TestEvictionsThatCameDueDuringBlindnessWaitAndArePaced(t *testing.T) {
	const left = 5 * time.Second
	c := newCluster(t)
	nodes := c.addNodes("a", 9)
	down, recovers := nodes[:3], nodes[3]
	for _, k := range nodes[:4] {
		c.addOldPod(k.Name()+"-x", k.Name())
		c.addOldPod(k.Name()+"-y", k.Name())
	}
	began := time.Now()
	for _, k := range nodes[:4] {
		c.leaveTaintSince(k, began.Add(left-5*time.Minute))
	}
	manager := c.startManager(noElection, slowRate)
	c.awaitAdmitted(nodes[4:]...)

	end := manager.proxy.Outage()
	sleepUntil(began, left+quiet)
	ended := time.Now()
	end()
	time.Sleep(renewInterval / 2)
	recovers.SetReady(true)

	expectSpaced(t, "emptied node", c.awaitEmptied(down...), ended.Add(2*renewInterval), slowInterval)
	c.pods.never(recovers.Name()+"-x", objects.Terminating)
}

func TestStarvedManagerStillFindsOnlyTheDead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	manager := c.startManager(noElection)
	c.awaitAdmitted(append(live, dead)...)

	dead.Silence()
	eventually(t, "the dead node is Unknown", func() bool {
		thaw := frozenManager(manager)
		time.Sleep(3 * renewInterval / 2)
		thaw()
		time.Sleep(3 * renewInterval / 2)
		return objects.Unknown(c.node("dead"))
	})

	for _, k := range live {
		c.nodes.never(k.Name(), objects.Unknown)
	}
}

func TestNodesAreNotMarkedWhileTheirLeasesCannotBeRead(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNodes("a", 3), c.addNode("dead")
	manager := c.startManager()
	c.awaitAdmitted(append(live, dead)...)

	allow := manager.proxy.Refuse(nodeLeases, http.StatusForbidden)
	manager.proxy.CutConnections()
	dead.Silence()
	time.Sleep(grace + quiet)
	allowed := time.Now()
	allow()

	c.expectOnlyDead(dead, allowed, grace, live)
}

func TestSilenceOfAllKubeletsIsNotMistakenForAWriteOutage(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.startManager(noElection)
	c.awaitAdmitted(nodes...)

	silence(nodes...)

	for _, k := range nodes {
		onTime(t, "Unknown", c.nodes.ever(k.Name(), objects.Unknown).At, k.LastHeartbeat().Sent, grace)
	}
}

func TestFailingEventsAndRecordsDelayNothing(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	for i := range 20 {
		c.addPod(fmt.Sprint("pod-", i), "dead", objects.TolerateDownNode(1)...)
	}
	via := c.newProxy()
	via.Hold(proxy.Resource("events"))
	via.Refuse(proxy.All(proxy.Writes, proxy.Resource("configmaps")), http.StatusInternalServerError)
	c.launchManager(via)
	c.awaitAdmitted(live, dead)

	last := dead.Silence()

	for i := range 20 {
		c.expectEviction(fmt.Sprint("pod-", i), last.Sent, grace+time.Second)
	}
}
