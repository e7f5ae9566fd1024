package integration

import (
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// Each fault reaches the manager in another way: as a broken connection, a status, a timeout or a jump of the clock.
func TestTimeSpentBlindIsNotSilence(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault fault
		flag  string
	}{
		"network down":                        {networkDown, noElection},
		"requests are shed":                   {shedding, noElection},
		"API server frozen":                   {frozenAPIServer, noElection},
		"manager frozen":                      {frozenManager, noElection},
		"etcd out of space":                   {etcdOutOfSpace, noElection},
		"etcd out of space, with an election": {etcdOutOfSpace, "--leader-elect-retry-period=500ms"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			live := c.addNodes("a", 3)
			dead := c.addNode("dead")
			manager := c.startManager(test.flag)
			c.awaitAdmitted(append(live, dead)...)

			// The kubelets suffer too, and come back a moment later than the manager does.
			silence(append(live, dead)...)
			end := test.fault(manager)
			nothingHappensFor(grace + quiet)
			ended := time.Now()
			end()
			nothingHappensFor(renewInterval / 2)
			each(live, (*kubelet.Kubelet).Resume)

			c.expectOnlyDead(dead, ended, grace, live)
			notBefore(t, "Unknown", c.nodes.ever("dead", objects.Unknown).At, ended, 2*renewInterval)
			manager.awaitLog(harness.LogBlind).awaitLog(harness.LogSightIsBack)
		})
	}
}
