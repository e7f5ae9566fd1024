package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// addOldPod creates a pod that arrived a day ago. Only etcd lets us say so.
func (c *cluster) addOldPod(name, node string, tolerations ...corev1.Toleration) {
	c.t.Helper()
	pod := c.addPod(name, node, tolerations...)
	pod.TypeMeta, pod.ResourceVersion = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ""
	pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-24 * time.Hour))
	for i := range pod.Status.Conditions {
		pod.Status.Conditions[i].LastTransitionTime = pod.CreationTimestamp
	}
	stored, err := json.Marshal(pod)
	must(c.t, err)
	_, err = c.cp.Etcd.Put(c.ctx, "/registry/pods/default/"+name, string(stored))
	must(c.t, err)
}

// leaveTaintSince makes a node look as an earlier leader left it: not Ready, and tainted since a time.
// A zero time leaves timeAdded out.
func (c *cluster) leaveTaintSince(k *kubelet.Kubelet, timeAdded time.Time) {
	c.t.Helper()
	c.failBeforeStart(k)
	taint := corev1.Taint{Key: notReady, Effect: noExecute}
	if !timeAdded.IsZero() {
		taint.TimeAdded = &metav1.Time{Time: timeAdded}
	}
	c.addTaint(k.Name(), taint)
}

// addOverdueNodes leaves nodes whose pods, NODE-x and NODE-y, came due long ago.
func (c *cluster) addOverdueNodes(kubelets ...*kubelet.Kubelet) {
	c.t.Helper()
	for _, k := range kubelets {
		c.addOldPod(k.Name()+"-x", k.Name())
		c.addOldPod(k.Name()+"-y", k.Name())
		c.leaveTaintSince(k, time.Now().Add(-time.Hour))
	}
}

// awaitEmptied returns when the first pod of each overdue node went, earliest first.
func (c *cluster) awaitEmptied(kubelets ...*kubelet.Kubelet) []time.Time {
	c.t.Helper()
	var times []time.Time
	for _, k := range kubelets {
		pods := []time.Time{c.pods.ever(k.Name()+"-x", objects.Terminating).At, c.pods.ever(k.Name()+"-y", objects.Terminating).At}
		times = append(times, slices.MinFunc(pods, time.Time.Compare))
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func TestEvictionConfirmsThenMarksThenDeletesOnce(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	node.Silence() // Or it would finish the terminating pods.
	c.addPod("pod", "node")
	c.addPod("terminating", "node")
	c.terminatePod("terminating")
	manager := c.startManager("--node-monitor-grace-period=1m")
	c.awaitAdmitted(node)

	tainted := c.addTaint("node", maintenanceTaint)
	c.expectEviction("pod", tainted, 0)
	time.Sleep(quiet)

	stepsWithout := func(other string) (steps []string) {
		for _, r := range manager.proxy.Requests(proxy.All(sentSince(tainted), proxy.Resource("nodes", "pods", "pods/status"))) {
			if r.Name != other && proxy.Writes(r) || r.Verb == "get" && r.Resource == "nodes" {
				steps = append(steps, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
			}
		}
		return steps
	}
	expectEqual(t, "requests", []string{"get nodes node", "patch pods/status pod", "delete pods pod"}, stepsWithout("terminating"))
	expectEqual(t, "requests for a terminating pod", []string{"get nodes node", "patch pods/status terminating"}, stepsWithout("pod"))
}

func TestCountOfALifecycleTaintStartsAtTimeAdded(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 4)
	past, missing, future := c.addNode("past"), c.addNode("missing"), c.addNode("future")
	c.addOldPod("past", "past", objects.TolerateDownNode(3608)...)
	c.addOldPod("missing", "missing", objects.TolerateDownNode(4)...)
	c.addOldPod("future", "future", objects.TolerateDownNode(4)...)
	c.leaveTaintSince(missing, time.Time{})
	c.leaveTaintSince(future, time.Now().Add(time.Hour))
	began := time.Now()
	c.leaveTaintSince(past, began.Add(-time.Hour))

	manager := c.startManager()

	c.expectEviction("missing", manager.firstSight(), 4*time.Second)
	c.expectEviction("future", manager.firstSight(), 4*time.Second)
	c.expectEviction("past", began, 8*time.Second)
}

func TestNodeThatReturnsByWayOfNotReadyKeepsItsPatientPods(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2)
	recovers, lingers := c.addNode("recovers"), c.addNode("lingers")
	patient := []corev1.Toleration{objects.Tolerate(unreachable, 3600), objects.Tolerate(notReady, 5)}
	c.addPod("spared", "recovers", patient...)
	c.addPod("patient", "lingers", patient...)
	// Its deadline lies beyond the first two renewal intervals of the successor.
	c.addPod("even", "lingers", objects.TolerateDownNode(11)...)
	first := c.startManager()
	c.awaitAdmitted(recovers, lingers)
	recovers.Silence()
	last := lingers.Silence()
	sleepUntil(c.awaitNoExecute(recovers, lingers)[1], 6*time.Second)

	returned := time.Now()
	recovers.ResumeNotReady()
	lingers.ResumeNotReady()
	c.nodes.becomes("recovers", taintedAs(notReady))
	c.nodes.becomes("lingers", taintedAs(notReady))
	// The successor knows of the swap only from the API.
	first.terminate()
	c.startManager()
	recovers.SetReady(true)

	c.expectEviction("even", last.Sent, grace+11*time.Second)
	c.expectEviction("patient", returned, 5*time.Second)
	c.pods.never("spared", objects.Terminating)
}

func TestTaintLeftOnANodeThatRecoveredWhileNobodyLedEvictsNothing(t *testing.T) {
	c := newCluster(t)
	node := c.addNode("node")
	c.addOverdueNodes(node)
	node.SetReady(true)
	c.nodes.becomes("node", objects.Ready)
	via := c.newProxy()
	release := via.Hold(nodeWrites)

	c.launchManager(via).awaitRequest(nodeWrites)
	time.Sleep(2*renewInterval + quiet)
	release()

	c.nodes.becomes("node", objects.Untainted)
	c.pods.never(anyName, objects.Terminating)
}

func TestTaintsLeftBeforeAFullDisruptionEvictNothing(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 2)
	c.addOverdueNodes(nodes...)
	via := c.newProxy()
	release := via.Hold(nodeWrites)

	c.launchManager(via).awaitRequest(nodeWrites)
	time.Sleep(2*renewInterval + quiet)
	release()

	c.nodes.becomes("a-0", hasOnlyTaints(notReady+":NoSchedule"))
	c.pods.never(anyName, objects.Terminating)
}

func TestEvictionsThatCameDueWhileNobodyLedWaitAndArePaced(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 7)
	c.addOverdueNodes(nodes[:3]...)

	manager := c.startManager(slowRate)

	expectPaced(t, "emptied node", c.awaitEmptied(nodes[:3]...), manager.firstSight().Add(2*renewInterval), slowInterval)
}

func TestOverdueEvictionsAreNotPacedAtARateOfZero(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 7)
	c.addOverdueNodes(nodes[:3]...)

	manager := c.startManager("--node-eviction-rate=0")

	for _, at := range c.awaitEmptied(nodes[:3]...) {
		onTime(t, "an emptied node", at, manager.firstSight(), 2*renewInterval)
	}
}

func TestEvictionsForOtherTaintsAreNeverPaced(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addOverdueNodes(nodes...) // A full disruption, in which lifecycle taints evict nothing.
	for _, k := range nodes {
		c.addTaint(k.Name(), corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: noExecute})
	}

	manager := c.startManager("--node-eviction-rate=0.01")

	for _, at := range c.awaitEmptied(nodes...) {
		onTime(t, "an emptied node", at, manager.firstSight(), 0)
	}
}

func TestPodEvictionTimeoutStandsInForTheDefaultTolerationsOnly(t *testing.T) {
	c := newCluster(t)
	live, down := c.addNode("live"), c.addNode("down")
	c.addPod("defaults", "down")
	c.addPod("shorter", "down", objects.TolerateDownNode(1)...)
	c.addPod("longer", "down", objects.TolerateDownNode(301)...)
	c.addPod("wildcard", "down", objects.Tolerate("", 300))
	c.addPod("other-taint", "live", objects.Tolerate(maintenance, 300))
	c.startManager("--pod-eviction-timeout=6s")
	c.awaitAdmitted(live, down)
	c.addTaint("live", maintenanceTaint)

	began := time.Now()
	down.SetReady(false)

	c.expectEviction("shorter", began, time.Second)
	c.expectEviction("defaults", began, 6*time.Second)
	time.Sleep(time.Second)
	for _, name := range []string{"longer", "wildcard", "other-taint"} {
		c.pods.never(name, objects.Terminating)
	}
}

func TestPodEvictionTimeoutOfFiveMinutesAndMore(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct {
		flags   []string
		timeout time.Duration
		warns   bool
	}{
		"default": {timeout: 5 * time.Minute},
		"longer":  {flags: []string{"--pod-eviction-timeout=10m"}, timeout: 10 * time.Minute, warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			const left = 6 * time.Second
			c := newCluster(t)
			c.addNode("live")
			down := c.addNode("down")
			c.addOldPod("pod", "down")
			began := time.Now()
			c.leaveTaintSince(down, began.Add(left-scenario.timeout))

			manager := c.startManager(scenario.flags...)

			c.expectEviction("pod", began, left)
			if scenario.warns && !strings.Contains(manager.Logs(), "--pod-eviction-timeout") {
				t.Error("the log does not say that this timeout needs the built-in taint eviction off")
			}
		})
	}
}

func TestTaintEvictionCanBeLeftToOthers(t *testing.T) {
	c := newCluster(t)
	live, dead := c.addNode("live"), c.addNode("dead")
	c.addPod("on-live", "live")
	c.addPod("on-dead", "dead", objects.TolerateDownNode(0)...)
	manager := c.startManager("--taint-eviction=false")
	c.awaitAdmitted(live, dead)

	c.addTaint("live", maintenanceTaint)
	dead.Silence()

	c.awaitNoExecute(dead)
	c.pods.ever("on-dead", objects.PodNotReady)
	time.Sleep(quiet)
	manager.expectNoRequest(proxy.All(proxy.Writes, proxy.Resource("pods", "pods/eviction")))
}

func TestBesideKubeControllerManager(t *testing.T) {
	c := newCluster(t)
	c.spoiled = true
	live, dead := c.addNode("live"), c.addNode("dead")
	c.addPod("brief", "dead", objects.TolerateDownNode(3)...)
	c.addPod("defaults", "dead")
	kcm := c.startKCM("--controllers=*,-nodelifecycle", "--leader-elect=true")
	eventually(t, "kube-controller-manager's controllers run", func() bool {
		_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(c.ctx, "default", metav1.GetOptions{})
		return err == nil
	})
	c.nodes.never(anyName, objects.Untainted)
	manager := c.startManager()
	c.awaitAdmitted(live, dead)

	last := dead.Silence()
	c.pods.ever("defaults", objects.PodNotReady)
	c.expectEviction("brief", last.Sent, grace+3*time.Second)
	dead.Resume()
	c.nodes.becomes("dead", objects.Untainted)

	c.pods.never("defaults", objects.Terminating)
	kcm.expectNoRequest(nodeStatusWrites)
	kcm.awaitRequest(proxy.All(electionWrites, proxy.Name("kube-controller-manager"), sentSince(last.Sent), succeeded))
	manager.awaitRequest(proxy.All(electionWrites, proxy.Name(leaderLease), sentSince(last.Sent), succeeded))
}

func TestDeadlinesFollowChangedTolerations(t *testing.T) {
	c := newCluster(t)
	live, down := c.addNode("live"), c.addNode("down")
	c.addPod("shortened", "down", objects.TolerateDownNode(3600)...)
	c.addPod("extended", "down", objects.TolerateDownNode(3)...)
	c.startManager()
	c.awaitAdmitted(live, down)
	began := time.Now()
	down.SetReady(false)
	c.awaitNoExecute(down)

	c.setTolerations("extended", objects.TolerateDownNode(7))
	c.setTolerations("shortened", objects.TolerateDownNode(3))

	c.expectEviction("shortened", began, 3*time.Second)
	c.expectEviction("extended", began, 7*time.Second)
}
