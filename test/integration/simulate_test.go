package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// simulated is the output of simulate -o json.
type simulated struct {
	Start        time.Time
	SettingsFrom string
	Timeline     []historyEntry
	Brakes       []struct{ Cause string }
	Pods         []struct{ Pod, Fate string }
	DarkServices []struct{ Name string }
}

// fates maps the name of each pod to its fate.
func (s simulated) fates() map[string]string {
	fates := map[string]string{}
	for _, pod := range s.Pods {
		fates[path.Base(pod.Pod)] = pod.Fate
	}
	return fates
}

func TestSimulationAgreesWithTheRealDeath(t *testing.T) {
	c := newCluster(t)
	rack := c.addNodes("a", 6)[:2]
	c.label("rack", "7", rack...)
	c.addService("web")
	c.addService("brief")
	c.addReplica("web", "a-2")
	for _, k := range rack {
		c.addReplica("brief", k.Name(), objects.TolerateDownNode(3)...)
		c.addReplica("web", k.Name(), objects.TolerateForever(""))
	}
	c.startManager(slowRate)
	c.awaitAdmitted(rack...)
	c.awaitOverview("Leader:")

	via := c.newProxyAs(c.operatorIdentity())
	output := c.commandAs(via.Config, "simulate", "-l", "rack=7", "-o=json").Stdout
	var s simulated
	must(t, json.Unmarshal([]byte(output), &s))
	expectEqual(t, "the simulation's writes", 0, via.Count(proxy.Writes))
	expectNoMention(t, output, "unread")
	expectEqual(t, "the settings' origin", "leader", s.SettingsFrom)
	expectEqual(t, "the pods' fates", map[string]string{
		"brief-a-0": "stuck_terminating", "web-a-0": "tolerates",
		"brief-a-1": "stuck_terminating", "web-a-1": "tolerates",
	}, s.fates())
	expectEqual(t, "Services without endpoints", []struct{ Name string }{{"test-brief"}}, s.DarkServices)

	// The nodes die as in the simulation: in its order, and just after a heartbeat.
	silenceWithSpacing(200*time.Millisecond, rack...)
	c.awaitHistory("pod_evicted a-1 default/brief-a-1 " + unreachable + ":NoExecute")
	happened := slices.DeleteFunc(c.history(), func(e historyEntry) bool { return e.Node == "" })
	lines := historyLines(happened)
	expectEqual(t, "the simulated timeline", sorted(lines), sorted(historyLines(s.Timeline)))
	for _, predicted := range s.Timeline {
		i := slices.Index(lines, predicted.String())
		if i >= 0 {
			onTime(t, predicted.String(), happened[i].At, happened[0].At, predicted.At.Sub(s.Start)-time.Second)
		}
	}
}

func TestSimulationTriesFlagsAndPoliciesWithoutALeader(t *testing.T) {
	c := newCluster(t)
	c.addPodEach(300, c.addNodes("a", 5)[0])
	simulate := func(args ...string) simulated {
		return printed[simulated](c, append([]string{"simulate", "a-0"}, args...)...)
	}
	expectFate := func(want string, args ...string) {
		t.Helper()
		expectEqual(t, fmt.Sprint("the fates with ", args), map[string]string{"a-0": want}, simulate(args...).fates())
	}
	// The file is saved as some editors do, with a byte order mark and CRLF.
	policyFile := func(spec string) string {
		const head = "\ufeff---\r\nkind: NodeLifecyclePolicy\r\nmetadata: {name: edge}\r\n"
		file := filepath.Join(t.TempDir(), "policy.yaml")
		must(t, os.WriteFile(file, []byte(head+"spec: {allNodes: true, "+spec+"}\r\n"), 0o600))
		return file
	}

	mostOfTheZone := simulate("a-1", "a-2")
	expectEqual(t, "the settings' origin", "defaults", mostOfTheZone.SettingsFrom)
	expectEqual(t, "the brakes", []struct{ Cause string }{{"zone_disruption"}}, mostOfTheZone.Brakes)
	expectFate("held", "a-1", "a-2")
	expectFate("stuck_terminating", "a-1", "a-2", "--unhealthy-zone-threshold=0.9")
	expectFate("waiting", "--for=5m")
	expectFate("tolerates", "-f", policyFile("podEvictionTimeout: Never"))

	devices := filepath.Join(t.TempDir(), "devices.yaml")
	must(t, bmc.WriteFile(devices, map[string][]string{"a-0": {"{agent: {command: /nonexistent, trustOff: true}}"}}))
	fencing := policyFile("fencing: {}")
	expectFate("gone", "-f", fencing, "--fence-devices="+devices)
	expectFate("stuck_terminating", "-f", fencing, "--fence-devices="+devices, "--failure=blackout")

	expectRefusal(t, c.command("simulate", "a-0", "-f", policyFile("gracePeriodd: 5s")), "gracePeriodd")
	expectRefusal(t, c.command("simulate", "typo"), "there is no node typo")
	expectRefusal(t, c.command("simulate", "-l", "rack=9"), "no node matches")
	expectRefusal(t, c.command("simulate", "a-0", "--for=1000h"), "invalid --for")
}
