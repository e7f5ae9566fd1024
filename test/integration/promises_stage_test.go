package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// releaseStage is a cluster in which everything that a release stores comes about.
// The recorded files show this very scene, so a change here means recording again.
type releaseStage struct {
	*cluster
	manager, operator *rest.Config
}

// stageZones gives the zone of each node. No zone's brakes come on.
var stageZones = map[string]string{
	"swapped": "a", "held": "a", "degraded": "a",
	"lost-0": "b", "lost-1": "b", "drained": "b",
}

// stageFlags do not follow the shipped manifests: these are what a user of the release has typed.
var stageFlags = []string{
	"--bind-address=127.0.0.1", "--secure-port=0",
	"--node-monitor-period=500ms", "--node-monitor-grace-period=4s", "--node-eviction-rate=10",
	"--mass-silence-threshold=0.5", "--disruption-budget-wait=1m", "--degraded-node-action=taint",
}

func (c *cluster) newReleaseStage() *releaseStage {
	c.t.Helper()
	return &releaseStage{cluster: c, manager: c.managerIdentity(), operator: c.operatorIdentity()}
}

// start returns a manager whose caches are warm.
func (s *releaseStage) start(build harness.Binary, flags ...string) *controller {
	s.t.Helper()
	via := s.newProxyAs(s.manager)
	args := slices.Concat(stageFlags, []string{"--kubeconfig=" + s.kubeconfig(via.Config)}, flags)
	started, err := build.Start(s.t.TempDir(), args...)
	must(s.t, err)
	return s.adopt(started, via).awaitLog(harness.LogSynced)
}

func (s *releaseStage) runAs(user *rest.Config, build harness.Binary, line string) harness.Result {
	s.t.Helper()
	result, err := build.Run(patiently(s.t), append(strings.Fields(line), "--kubeconfig="+s.kubeconfig(user))...)
	must(s.t, err)
	return result
}

// operate runs a subcommand that must succeed.
func (s *releaseStage) operate(build harness.Binary, line string) []byte {
	s.t.Helper()
	result := s.runAs(s.operator, build, line)
	if result.ExitCode != 0 || strings.Contains(result.Stderr, "not confirmed") {
		s.t.Fatalf("%s: %+v", line, result)
	}
	return []byte(result.Stdout)
}

// standing is the part of status -o json that must outlast a leader.
type standing struct {
	Leader string
	Holds  []standingHold
	Nodes  []standingNode
}

type standingHold struct {
	Cause        string
	Since, Until time.Time
}

type standingNode struct {
	Name     string
	Degraded bool
	Clocks   []struct{ Since, Swapped time.Time }
}

func (s *releaseStage) standing(build harness.Binary) standing {
	s.t.Helper()
	var now standing
	must(s.t, json.Unmarshal(s.operate(build, "status -o json"), &now))
	return now
}

func (s standing) hold(cause string) standingHold {
	if i := slices.IndexFunc(s.Holds, func(h standingHold) bool { return h.Cause == cause }); i >= 0 {
		return s.Holds[i]
	}
	return standingHold{}
}

func (s standing) node(name string) standingNode {
	if i := slices.IndexFunc(s.Nodes, func(n standingNode) bool { return n.Name == name }); i >= 0 {
		return s.Nodes[i]
	}
	return standingNode{}
}

// play has a build swap a taint, find a degraded node, pause, and meet a mass silence.
func (s *releaseStage) play(build harness.Binary, flags ...string) *controller {
	s.t.Helper()
	kubelets := map[string]*kubelet.Kubelet{}
	for name, zone := range stageZones {
		node := objects.Node(name, zone)
		delete(node.Labels, "beta.kubernetes.io/os")
		delete(node.Labels, "beta.kubernetes.io/arch")
		kubelets[name] = s.register(node)
	}
	s.addPod("patient", "swapped", objects.Tolerate(notReady, 7200), objects.Tolerate(unreachable, 3600))
	// A short window, for a verdict in seconds. It lasts for half of that after the last episode.
	leader := s.start(build, append(flags, "--degraded-node-window=2m")...).awaitLog(harness.LogLeading)
	for _, k := range kubelets {
		s.awaitAdmitted(k)
	}

	stopFlapping := kubelets["degraded"].Flap(2500*time.Millisecond, 500*time.Millisecond)
	s.t.Cleanup(stopFlapping)
	kubelets["swapped"].SetReady(false)
	s.nodes.ever("swapped", objects.HasTaint(notReady, noExecute))
	kubelets["swapped"].Silence()
	s.nodes.ever("swapped", objects.HasTaint(unreachable, noExecute))
	s.pods.ever("patient", objects.PodNotReady)
	s.nodes.ever("degraded", hasDegradedTaint)
	stopFlapping()
	s.nodes.becomes("degraded", func(node *corev1.Node) bool { return len(node.Spec.Taints) == 1 })

	s.operate(build, "pause --for=1h --reason=upgrade")
	s.addTaint("drained", corev1.Taint{Key: maintenance, Value: "planned", Effect: noExecute})
	s.addOverduePods()
	silence(kubelets["held"], kubelets["lost-0"], kubelets["lost-1"])
	for _, name := range []string{"held", "lost-0", "lost-1"} {
		s.nodes.ever(name, objects.HasTaint(unreachable, noSchedule))
	}
	eventually(s.t, "status shows the mass silence", func() bool {
		time.Sleep(monitorPeriod)
		return !s.standing(build).hold("mass_silence").Since.IsZero()
	})
	return leader
}

// addOverduePods adds a pod that only the pause keeps, and one that the mass silence keeps too.
func (s *releaseStage) addOverduePods() {
	s.t.Helper()
	overdue := objects.Pod("overdue", "drained")
	overdue.Finalizers = []string{"example.com/keep"} // So that status has a terminating pod to show.
	s.createPod(overdue)
	s.addPod("stranded", "held", objects.TolerateDownNode(0)...)
}

// finish checks that the holds have held, ends them, and waits for the evictions.
func (s *releaseStage) finish(build harness.Binary) {
	s.t.Helper()
	s.pods.never(anyName, objects.Terminating)
	s.nodes.never("held", objects.HasNoExecute)
	s.operate(build, "resume")
	s.fleet.Adopt("lost-0")
	s.fleet.Adopt("lost-1")
	s.fleet.Adopt("swapped")
	s.pods.ever("overdue", objects.Terminating)
	s.pods.ever("stranded", objects.Terminating)
	s.pods.never("patient", objects.Terminating)
}
