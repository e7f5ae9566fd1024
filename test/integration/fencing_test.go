package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

func (c *cluster) attach(claim, node string) (detach func()) {
	c.t.Helper()
	must(c.t, harness.Apply(c.ctx, c.cp.Config, fmt.Appendf(nil, `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-%[1]s}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, claimRef: {namespace: default, name: %[1]s}, csi: {driver: d.example, volumeHandle: %[1]s}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: %[1]s}
spec: {attacher: d.example, nodeName: %[2]s, source: {persistentVolumeName: pv-%[1]s}}`, claim, node)))
	return func() {
		must(c.t, c.client.StorageV1().VolumeAttachments().Delete(c.ctx, claim, metav1.DeleteOptions{}))
	}
}

func TestPowerCutReleasesANodeUntilItIsEmptyAndReady(t *testing.T) {
	m := newMetal(t, 3, "gracePeriod: 1h, disruptionBudgetWait: 1h, fencing: {}")
	victim, port := m.kubelets[0], m.newPortClient()
	daemon, static, finalized := objects.Pod("daemon", "a-0", objects.TolerateForever("")), objects.Pod("static", "a-0"), objects.Pod("finalized", "a-0")
	daemon.Spec.Volumes = []corev1.Volume{{Name: "logs", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "logs"}}}}
	static.Annotations, finalized.Finalizers = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}, []string{"example.com/keep"}
	for _, pod := range []*corev1.Pod{daemon, static, finalized, labelled(objects.Pod("protected", "a-0"))} {
		m.createPod(pod)
	}
	m.protect("protected")
	m.attach("logs", "a-0")
	detach := m.attach("data", "a-0")
	m.start(port.flag())
	expectMentions(t, m.succeed("status", "a-1"), "POWER", "trusted")

	last := m.cut(victim)
	onTime(t, "the forced deletion", m.awaitGone("a-0"), last, missedAfter)
	m.awaitGone("protected")
	tainted := m.nodes.ever("a-0", fenced).Object
	expectEqual(t, "Unknown before the taint", true, objects.Unknown(tainted))
	expectEqual(t, "the taint's value", "nodeshutdown", objects.Taint(tainted, outOfService, noExecute).Value)
	expectEqual(t, "DisruptionTarget", corev1.ConditionTrue, objects.PodCondition(m.pods.ever("a-0", failed).Object, corev1.DisruptionTarget).Status)
	expectEqual(t, "the grace period", 0, *m.pods.ever("finalized", objects.Terminating).Object.DeletionGracePeriodSeconds)
	m.pods.ever("daemon", objects.PodNotReady)
	m.events.ever(anyName, eventAbout("a-0", "NodeFenced"))
	m.expectMetric(port, "node_lifecycle_manager_released_nodes 1")
	m.expectMetric(port, `node_lifecycle_manager_machines{power="Off"} 1`)
	m.awaitOverview("proved off", "2 on, 1 off", "once it is Ready")

	m.boot(victim)
	m.awaitOverview("wait until the volume of default/data is detached")
	expectEqual(t, "tainted while a volume is attached", true, fenced(m.node("a-0")))
	detach()
	m.nodes.becomes("a-0", objects.Untainted)
	m.events.ever(anyName, eventAbout("a-0", "ReturnedToService"))
	m.pods.never("daemon", objects.Terminating)
	m.pods.never("static", objects.Terminating)
	m.expectResets("a-0")
	m.nodes.never("a-0", noted("node-lifecycle-manager.io/miswired-devices", ""))
	expectEqual(t, "sessions", 0, m.bmc.Sessions.Load())
}

func TestOperatorsWordReleasesASilentNodeEvenInAPause(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPodEach(3600, nodes...)
	c.addPod("daemon", "a-0", objects.TolerateForever(""))
	c.startManager("--node-monitor-grace-period=1h")
	c.succeed("pause", "--for=1h", "--reason=repair")
	for cause, args := range map[string][]string{
		"add --confirmed-off": {"a-0"}, "has not been silent for two renewal intervals": {"a-0", "--confirmed-off"}, "not found": {"typo", "--confirmed-off"},
	} {
		result := c.command(append([]string{"fence"}, args...)...)
		expectEqual(t, "the exit code", 1, result.ExitCode)
		expectMentions(t, result.Stderr, cause)
	}

	sleepUntil(nodes[0].Silence().Sent, 3*renewInterval)
	result := c.command("fence", "a-0", "--confirmed-off")
	expectMentions(t, result.Stdout, "deleted by force:\n  default/a-0\nRecorded", "The leader has released it")
	expectMentions(t, result.Stderr, "lacks fencing's role", "rbac-fencing.yaml")
	c.awaitGone("a-0")

	must(t, harness.ApplyManifest(c.ctx, c.cp.Config, "rbac-fencing.yaml"))
	nodes[0].Resume()
	c.nodes.becomes("a-0", objects.Untainted)
	// The word has ended with that heartbeat.
	again := time.Now()
	sleepUntil(nodes[0].Silence().Sent, missedAfter+quiet)
	c.nodes.neverSince(again, "a-0", fenced)
}
