package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// The tests in this file run with all the others. Those named TestFencing* need the build tag fencing.

// addPodsOfEachKind gives a node a DaemonSet's pod with the claim "logs", a mirror pod, one with a finalizer,
// and one that a budget protects.
func (c *cluster) addPodsOfEachKind(node string) {
	c.t.Helper()
	daemon := objects.Pod("daemon", node, objects.TolerateForever(""))
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "logs"}
	daemon.Spec.Volumes = []corev1.Volume{{Name: "logs", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	mirror := objects.Pod("mirror", node)
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	finalized := objects.Pod("finalized", node)
	finalized.Finalizers = []string{"example.com/keep"}
	c.createPods(daemon, mirror, finalized, labelled(objects.Pod("protected", node)))
	c.protect("protected")
}

func TestPowerCutReleasesANodeUntilItIsEmptyAndHeard(t *testing.T) {
	m := newMetal(t, 3, "gracePeriod: 1h, disruptionBudgetWait: 1h, fencing: {}")
	victim := m.kubelets[0]
	m.addPodsOfEachKind("a-0")
	m.attach("logs", "a-0")
	detach := m.attach("data", "a-0")
	port := m.newPortClient()
	m.start(port.flag())
	expectMentions(t, m.succeed("status", "a-1"), "on, says its fence device")

	last := m.cut(victim)

	onTime(t, "the forced deletion", m.awaitGone("a-0"), last, missedAfter)
	m.awaitGone("protected")
	tainted := m.nodes.ever("a-0", fenced).Object
	expectEqual(t, "Unknown before the taint", true, objects.Unknown(tainted))
	expectEqual(t, "the taint's value", "nodeshutdown", objects.Taint(tainted, outOfService, noExecute).Value)
	target := objects.PodCondition(m.pods.ever("a-0", failed).Object, corev1.DisruptionTarget)
	expectEqual(t, "DisruptionTarget", corev1.ConditionTrue, target.Status)
	finalized := m.pods.ever("finalized", objects.Terminating).Object
	expectEqual(t, "the grace period", 0, *finalized.DeletionGracePeriodSeconds)
	m.pods.ever("daemon", objects.PodNotReady)
	m.events.ever(anyName, eventAbout("a-0", "NodeFenced"))
	m.expectMetric(port, "node_lifecycle_manager_released_nodes 1")
	m.expectMetric(port, `node_lifecycle_manager_machines{power="Off"} 1`)
	m.awaitOverview("known to be off", "2 on, 1 off", "once it is heard again")

	// It stays not Ready, as it would if our taint kept its network plugin away.
	m.bmc.SetPower("a-0", bmc.On)
	victim.ResumeNotReady()
	m.awaitOverview("wait until the volume of default/data is detached")
	expectEqual(t, "tainted while a volume is attached", true, fenced(m.node("a-0")))
	detach()
	m.nodes.becomes("a-0", objects.Not(fenced))
	m.events.ever(anyName, eventAbout("a-0", "ReturnedToService"))
	m.awaitIdentified(victim)
	m.pods.never("daemon", objects.Terminating)
	m.pods.never("mirror", objects.Terminating)
	m.expectResets("a-0")
	expectEqual(t, "sessions", 0, m.bmc.Sessions.Load())
}

func TestConfirmationReleasesASilentNodeEvenInAPause(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPodEach(3600, nodes...)
	c.addPod("daemon", "a-0", objects.TolerateForever(""))
	c.startManager(endlessGrace)
	c.succeed("pause", "--for=1h", "--reason=repair")
	preview := c.command("fence", "a-0")
	expectFailure(t, preview, "add --confirmed-off")
	expectMentions(t, preview.Stdout, "would be deleted by force:\n  default/a-0 on a-0\nStill sending heartbeats")
	expectRefusal(t, c.command("fence", "--confirmed-off"), "name the nodes")
	expectRefusal(t, c.command("fence", "typo", "--confirmed-off"), "not found")
	expectFailure(t, c.command("fence", "a-0", "--confirmed-off"), "a-0 sent a heartbeat a moment ago")

	sleepUntil(nodes[0].Silence().Sent, 3*renewInterval)
	result := c.command("fence", "a-0", "--confirmed-off")

	expectSuccess(t, result)
	expectMentions(t, result.Stdout, "deleted by force:\n  default/a-0 on a-0\nRecorded", "Fenced: a-0.")
	expectMentions(t, result.Stderr, "lacks fencing's role", "rbac-fencing.yaml")
	c.awaitGone("a-0")

	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "rbac-fencing.yaml"))
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	// The confirmation has ended with that heartbeat.
	again := time.Now()
	sleepUntil(nodes[0].Silence().Sent, missedAfter+askPeriod+quiet)
	c.nodes.neverSince(again, "a-0", fenced)
}
