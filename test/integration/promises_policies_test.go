package integration

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/promises"
)

// The files of a release with policies. Its CRD is kept because the checkout's refuses some of what it stored.
const (
	crdFile            = "crd.yaml"
	storedPoliciesFile = "stored-policies.yaml"
)

func TestPromisedPoliciesScopedPausesAndHistory(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		crd, err := p.Read(crdFile)
		if p.recording() {
			crd, err = os.ReadFile(filepath.Join(p.source, "manifests", crdFile))
		}
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("this release has no policies")
		}
		must(t, err)
		s := newCluster(t).newReleaseStage()
		must(t, harness.Apply(s.ctx, s.cp.Config, crd))
		must(t, harness.AwaitPolicies(patiently(t), s.cp))
		if p.recording() {
			s.playPolicies(p.subject)
			must(t, p.Write(crdFile, crd))
			p.recordStored(s, storedPoliciesFile)
		} else {
			s.upgradeWithPolicies(p.read(storedPoliciesFile))
		}
	})
}

// playPolicies has a build taint a broken node, pause a dead one, and keep another under a policy for all nodes.
func (s *releaseStage) playPolicies(build harness.Binary) {
	s.t.Helper()
	kubelets := append(s.addNodes("a", 4), s.addNode("broken"), s.addNode("paused"), s.addNode("dead"))
	broken, paused, dead := kubelets[4], kubelets[5], kubelets[6]
	s.setPolicy("gpu", `priority: 1, gracePeriod: 5s, startupGracePeriod: 1m, podEvictionTimeout: 0s, evictionRate: 0.5,
		disruptionBudgetWait: 0s, degradedAction: Report, keepPodsReady: true, excludeDisruption: true,
		kubeletAnswersHold: 0s, maxAffected: 50%,
		conditions: [{type: GPUUnhealthy, status: "True", for: 3s, action: NoSchedule}]`, broken, paused)
	s.setPolicy("metal", "priority: 1, fencing: {mode: PowerOff, after: 1m, maxAtOnce: 2, powerOn: true}")
	// Format version 2 took an empty selector for all nodes. Later ones refuse it.
	if err := s.tryPolicy("rest", "nodeSelector: {}, podEvictionTimeout: Never"); err != nil {
		s.setPolicy("rest", "allNodes: true, podEvictionTimeout: Never")
	}
	s.start(build).awaitLog(harness.LogLeading)
	s.awaitAdmitted(kubelets...)

	result := s.runAs(s.cp.Config, build, "pause paused --for=1h --reason=repair")
	expectEqual(s.t, "the exit code of pause", 0, result.ExitCode)
	broken.SetCondition("GPUUnhealthy", corev1.ConditionTrue)
	silence(paused, dead)
	s.nodes.ever("broken", hasUnhealthy)
	s.nodes.ever("paused", objects.Unknown)
	s.nodes.ever("dead", objects.HasNoExecute)
	s.awaitColumns("gpu", "Nodes=2")
	time.Sleep(2 * slack) // The history is written less often than the status.
}

func (s *releaseStage) upgradeWithPolicies(text []byte) {
	t := s.t
	stored, err := promises.ParseStored(text, time.Now().Add(-grace))
	must(t, err)
	must(t, stored.Restore(s.ctx, s.cp))
	history := stored.History.BinaryData[promises.HistoryKey]
	s.expectStatusOpensWhole(stored.Status.BinaryData[promises.StatusKey])
	s.expectShownWhole(history, "history -o json")

	must(t, harness.InstallPolicies(patiently(t), s.cp))
	eventually(t, "the checkout's schema is in force", func() bool { return s.wouldAccept("allNodes: true") == nil })
	s.resumeKubelets(stored)
	s.addPod("paused", "paused")
	s.addPod("dead", "dead")
	s.takeOver(s.start(binary, "--pod-eviction-timeout=0s"))
	s.expectHeld("paused", "pause")
	s.awaitColumns("gpu", "Workable=True")
	if _, hasEmptySelector := stored.Policies["rest"].Spec["nodeSelector"]; hasEmptySelector {
		s.followTheUpgradeStepForAllNodes("rest")
	}
	s.awaitColumns("rest", "Workable=True")
	time.Sleep(2*renewInterval + quiet) // Long enough to evict, were a policy or the pause lost.
	s.pods.never(anyName, objects.Terminating)
	s.expectShownWhole(history, "history -o json")
	expectEqual(t, "the unhealthy taint", true, hasUnhealthy(s.node("broken")))

	healed := time.Now()
	s.fleet.Kubelet("broken").SetCondition("GPUUnhealthy", corev1.ConditionFalse)
	onTime(t, "the taint's removal", s.nodes.becomes("broken", objects.Untainted).At, healed, 3*time.Second)
}

func (s *releaseStage) followTheUpgradeStepForAllNodes(policy string) {
	s.t.Helper()
	s.awaitColumns(policy, "Workable=False Reason=Invalid")
	s.awaitOverview("policy "+policy+" is invalid", "allNodes: true")
	s.check(s.manager).expect("fail", "policies", "allNodes: true")
	s.awaitStatus("dead", "is held", func(n reportedNode) bool { return n.Held.Cause == "policy_invalid" })

	patch := []byte(`{"spec":{"nodeSelector":null,"allNodes":true}}`)
	_, err := s.policies().Patch(s.ctx, policy, types.MergePatchType, patch, metav1.PatchOptions{})
	must(s.t, err)
}
