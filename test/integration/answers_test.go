package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func (c *cluster) addService(app string) {
	c.t.Helper()
	_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Create(c.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "test-" + app},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": app}},
	}, metav1.CreateOptions{})
	must(c.t, err)
}

// addReplica adds a pod of the Deployment app, named after its node.
func (c *cluster) addReplica(app, node string, tolerations ...corev1.Toleration) {
	c.t.Helper()
	pod := objects.Pod(app+"-"+node, node, tolerations...)
	pod.Labels = map[string]string{"app": app, "pod-template-hash": "abc"}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-abc", UID: "owner", Controller: new(true)}}
	c.createPod(pod)
}

func TestStatusNamesWhatWasHitAndWhatItCouldNotRead(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	for app, on := range map[string][]string{"lonely": {"a-0"}, "spread": {"a-0", "a-1"}, "safe": {"a-1"}, "idle": nil, "sliced": {"a-0"}} {
		c.addService(app)
		for _, node := range on {
			c.addReplica(app, node)
		}
	}
	// Its EndpointSlices outrank its pods.
	must(t, harness.Apply(c.ctx, c.cp.Config, []byte(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
metadata: {name: test-sliced, namespace: default, labels: {kubernetes.io/service-name: test-sliced}}, endpoints: [{addresses: [10.0.0.1], conditions: {ready: true}}]}`)))
	c.startManager()
	silence(nodes[0])
	for _, app := range []string{"lonely", "spread", "sliced"} {
		c.pods.ever(app+"-a-0", objects.PodNotReady)
	}
	c.awaitOverview("silent", "default/test-lonely")
	type named struct{ Kind, Name string }
	got := printed[struct {
		Impact struct{ Workloads, DarkServices []named }
	}](c, "status").Impact
	expectEqual(t, "workloads", []named{{"Deployment", "lonely"}, {"Deployment", "sliced"}, {"Deployment", "spread"}}, got.Workloads)
	expectEqual(t, "Services", []named{{Name: "test-lonely"}}, got.DarkServices)

	via := c.newProxyAs(c.operatorIdentity())
	via.Refuse(proxy.Resource("services"), http.StatusForbidden)
	result, err := binary.Run(patiently(t), "status", "--kubeconfig="+c.kubeconfig(via.Config))
	must(t, err)
	expectMentions(t, result.Stdout, "default/lonely", "could not read services")
	expectEqual(t, "warnings", 1, strings.Count(result.Stdout, "could not read"))
}

type simulated struct {
	Start        time.Time
	SettingsFrom string
	Timeline     []historyEntry
	Brakes       []struct{ Cause string }
	Pods         []struct{ Pod, Fate string }
	DarkServices []struct{ Name string }
}

func (s simulated) fates() (fates string) {
	for _, p := range s.Pods {
		fates += fmt.Sprintf("%s %s; ", path.Base(p.Pod), p.Fate)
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
	c.startManager("--node-eviction-rate=0.5")
	c.awaitAdmitted(rack...)
	via := c.newProxyAs(c.operatorIdentity())
	result, err := binary.Run(patiently(t), "simulate", "-l", "rack=7", "-o=json", "--kubeconfig="+c.kubeconfig(via.Config))
	must(t, err)
	var s simulated
	must(t, json.Unmarshal([]byte(result.Stdout), &s))
	expectEqual(t, "writes", 0, via.Count(proxy.Writes))
	expectEqual(t, "what could not be read", false, strings.Contains(result.Stdout, "unread"))
	expectEqual(t, "the settings' origin", "leader", s.SettingsFrom)
	expectEqual(t, "fates", "brief-a-0 stuck_terminating; web-a-0 tolerates; brief-a-1 stuck_terminating; web-a-1 tolerates; ", s.fates())
	expectEqual(t, "Services", []struct{ Name string }{{"test-brief"}}, s.DarkServices)

	// In the simulation's order, and like there just after a heartbeat.
	for _, k := range rack {
		sent := len(k.Heartbeats())
		k.SetRenewInterval(renewInterval)
		eventually(t, "it renews", func() bool { return len(k.Heartbeats()) > sent })
		k.Silence()
		time.Sleep(200 * time.Millisecond)
	}
	c.awaitHistory("pod_evicted a-1 default/brief-a-1 " + unreachable + ":NoExecute")
	happened := slices.DeleteFunc(c.history(), func(e historyEntry) bool { return e.Node == "" })
	expectEqual(t, "the timeline", slices.Sorted(slices.Values(told(happened))), slices.Sorted(slices.Values(told(s.Timeline))))
	for _, e := range s.Timeline {
		if i := slices.Index(told(happened), e.String()); i >= 0 {
			onTime(t, e.String(), happened[i].At, happened[0].At, e.At.Sub(s.Start)-time.Second)
		}
	}
}

func TestSimulationTriesFlagsAndPoliciesWithoutALeader(t *testing.T) {
	c := newCluster(t)
	c.addPodEach(300, c.addNodes("a", 5)[0])
	three := []string{"simulate", "a-0", "a-1", "a-2"}
	s := printed[simulated](c, three...)
	expectEqual(t, "the settings' origin", "defaults", s.SettingsFrom)
	expectEqual(t, "brakes", []struct{ Cause string }{{"zone_disruption"}}, s.Brakes)
	expectEqual(t, "under the brake", "a-0 held; ", s.fates())
	expectEqual(t, "without it", "a-0 stuck_terminating; ", printed[simulated](c, append(three, "--unhealthy-zone-threshold=0.9")...).fates())
	expectEqual(t, "too soon", "a-0 waiting; ", printed[simulated](c, "simulate", "a-0", "--for=5m").fates())

	file := filepath.Join(t.TempDir(), "policy.yaml")
	write := func(spec string) {
		must(t, os.WriteFile(file, []byte("\ufeff---\r\nkind: NodeLifecyclePolicy\r\nmetadata: {name: edge}\r\nspec: {allNodes: true, "+spec+"}\r\n"), 0o600))
	}
	write("podEvictionTimeout: Never")
	expectEqual(t, "under the policy", "a-0 tolerates; ", printed[simulated](c, "simulate", "a-0", "-f", file).fates())
	write("fencing: {}")
	devices := filepath.Join(t.TempDir(), "devices.yaml")
	must(t, bmc.WriteFile(devices, map[string][]string{"a-0": {"{agent: {command: /nonexistent}}"}}))
	fenced := []string{"simulate", "a-0", "-f", file, "--fence-devices=" + devices}
	expectEqual(t, "with fencing", "a-0 gone; ", printed[simulated](c, fenced...).fates())
	expectEqual(t, "in a blackout", "a-0 stuck_terminating; ", printed[simulated](c, append(fenced, "--failure=blackout")...).fates())

	write("gracePeriodd: 5s")
	for cause, args := range map[string][]string{
		"gracePeriodd": {"a-0", "-f", file}, "there is no node typo": {"typo"}, "no node matches": {"-l", "rack=9"}, "invalid --for": {"a-0", "--for=1000h"},
	} {
		result := c.command(append([]string{"simulate"}, args...)...)
		expectEqual(t, "the exit code", 1, result.ExitCode)
		expectMentions(t, result.Stderr, cause)
	}
}

func TestTuneAndCheckGoByWhatWasMeasured(t *testing.T) {
	type group struct {
		Reason                           string
		RecommendedSeconds, LeastSeconds float64
		Worst                            []struct{ Node string }
		Candidates                       []struct{ Seconds, FalseAlarms float64 }
	}
	c := newCluster(t)
	nodes, port := c.addNodes("a", 8), c.newPortClient()
	tune := func() group { return printed[struct{ Groups []group }](c, "tune", "--try=2s").Groups[0] }
	c.check(c.managerIdentity()).expect("pass", "kubelet-heartbeats", "was not measured")
	c.startManager(noElection, port.flag(), "--node-monitor-grace-period=50s")
	c.awaitOverview("Leader:")
	expectEqual(t, "the first reason", "too_few", tune().Reason)
	expectMentions(t, c.succeed("tune"), "too few to advise on")

	// Its Lease goes on declaring a second.
	nodes[0].SetRenewInterval(3 * time.Second)
	each(nodes[1:], func(k *kubelet.Kubelet) { k.SetRenewInterval(70 * time.Millisecond) })
	time.Sleep(12 * time.Second)
	c.check(c.managerIdentity(), "--node-monitor-grace-period=4s").expect("fail", "kubelet-heartbeats", "on a-0; the slowest renews every 3")
	eventually(t, "it advises", func() bool { time.Sleep(time.Second); return tune().Reason != "too_few" })
	g := tune()
	i := slices.IndexFunc(g.Candidates, func(c struct{ Seconds, FalseAlarms float64 }) bool { return c.Seconds == 2 })
	if g.Worst[0].Node != "a-0" || g.Reason != "dead_connection" || g.RecommendedSeconds != 50 || g.LeastSeconds < 9 || g.Candidates[i].FalseAlarms < 3 || g.Candidates[len(g.Candidates)-1].FalseAlarms > 0 {
		t.Errorf("got %+v", g)
	}
	_, metrics := port.withCertificate(c.cp.Config).get("/metrics")
	expectMentions(t, metrics, `node_lifecycle_manager_heartbeat_gap_seconds_bucket{policy="",le="5"}`)
}

// compareWithStock runs a dry run beside the real built-in controller while a node dies and returns.
func compareWithStock(t *testing.T, flags ...string) (outcomes map[string]string, delays map[string]float64) {
	c := newCluster(t)
	nodes, port := c.addNodes("a", 3), c.newPortClient()
	c.addPodEach(1, nodes[0])
	c.startKCM("--controllers=nodelifecycle,taint-eviction-controller")
	c.awaitAdmitted(nodes...)
	dry := c.startManager(append(flags, "--dry-run", "-o=json", "--node-monitor-period=2s", port.flag())...)
	silence(nodes[0])
	c.pods.ever("a-0", objects.Terminating)
	if !slices.Contains(flags, "--node-monitor-grace-period=1h") {
		dry.awaitLog("would evict pod")
	}
	time.Sleep(grace + quiet)
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	time.Sleep(quiet)
	_, metrics := port.withCertificate(c.cp.Config).get("/metrics")
	dry.terminate()
	dry.expectNoWrites()

	var summary struct {
		Decisions []struct {
			Decision    string
			Outcomes    map[string]int
			MeanSeconds float64
		}
	}
	_, fields, _ := strings.Cut(dry.Logs(), "\n{\n")
	must(t, json.NewDecoder(strings.NewReader("{"+fields)).Decode(&summary))
	outcomes, delays = map[string]string{}, map[string]float64{}
	for _, d := range summary.Decisions {
		for outcome, count := range d.Outcomes {
			if count > 0 {
				outcomes[d.Decision], delays[d.Decision] = outcomes[d.Decision]+outcome, d.MeanSeconds
			}
		}
	}
	expectMentions(t, metrics, `node_lifecycle_manager_dry_run_decisions_total{decision="mark_unknown",outcome="`+outcomes["mark_unknown"]+`"} 1`)
	return outcomes, delays
}

func TestDryRunComparesItselfWithStock(t *testing.T) {
	t.Parallel()
	for outcome, graceFlag := range map[string]string{"agreed": grace.String(), "later": "16s", "only_real": "1h"} {
		t.Run(outcome, func(t *testing.T) {
			outcomes, delays := compareWithStock(t, "--node-monitor-grace-period="+graceFlag)
			for _, decision := range []string{"mark_unknown", "add_no_schedule", "mark_pod", "add_no_execute", "evict_pod"} {
				expectEqual(t, decision, outcome, outcomes[decision])
			}
			if delay := delays["mark_unknown"]; outcome == "later" && (delay < 12-slack.Seconds() || delay > 12+slack.Seconds()) {
				t.Errorf("it was %vs later, want about 12", delay)
			}
		})
	}
}
