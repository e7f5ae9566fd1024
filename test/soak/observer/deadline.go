package observer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// admissionSeconds is the toleration that admission gives every pod for both lifecycle taints.
const admissionSeconds = 300

// eviction is a pod's deadline under one taint. The zero value means that the pod may stay.
type eviction struct {
	due   time.Time
	taint string
}

func (e eviction) scheduled() bool { return e.taint != "" }

func (e eviction) dueBy(t time.Time) bool { return e.scheduled() && !t.Before(e.due) }

func earlierEviction(a, b eviction) eviction {
	if !a.scheduled() {
		return b
	}
	if b.scheduled() && b.due.Before(a.due) {
		return b
	}
	return a
}

func firstToleration(pod *corev1.Pod, taint corev1.Taint) (corev1.Toleration, bool) {
	for _, toleration := range pod.Spec.Tolerations {
		effectMatches := toleration.Effect == "" || toleration.Effect == taint.Effect
		keyMatches := toleration.Key == "" || toleration.Key == taint.Key
		valueMatches := toleration.Operator == corev1.TolerationOpExists || toleration.Value == taint.Value
		if effectMatches && keyMatches && valueMatches {
			return toleration, true
		}
	}
	return corev1.Toleration{}, false
}

// allowedStay returns how long a pod may stay under a NoExecute taint, which may be Never.
func (s settings) allowedStay(pod *corev1.Pod, taint corev1.Taint) time.Duration {
	if isMirror(pod) {
		return Never // Its kubelet would only put it back.
	}
	toleration, found := firstToleration(pod, taint)
	if !found {
		return 0
	}
	if toleration.TolerationSeconds == nil {
		return Never
	}
	seconds := *toleration.TolerationSeconds
	fromAdmission := isLifecycleKey(toleration.Key) &&
		toleration.Operator == corev1.TolerationOpExists &&
		seconds == admissionSeconds
	if fromAdmission {
		return s.podEvictionTimeout
	}
	return time.Duration(max(0, seconds)) * time.Second
}

func (s settings) toleratesBothAlike(pod *corev1.Pod) bool {
	unreachable := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}
	return s.allowedStay(pod, unreachable) == s.allowedStay(pod, notReady)
}

// evictionUnder returns a pod's deadline under one taint of its node.
func (s settings) evictionUnder(pod *corev1.Pod, node nodeState, taint corev1.Taint) eviction {
	stay := s.allowedStay(pod, taint)
	outdated := isLifecycleKey(taint.Key) && node.ready()
	if taint.Effect != corev1.TaintEffectNoExecute || stay == Never || outdated {
		return eviction{}
	}
	start := node.added[idOf(taint)]
	if isLifecycleKey(taint.Key) && taint.TimeAdded != nil {
		start = taint.TimeAdded.Time
		// A swap of the two taints keeps timeAdded, which counts only for a pod that treats them alike.
		if !s.toleratesBothAlike(pod) {
			start = later(start, node.swapped)
		}
	}
	start = later(start, pod.CreationTimestamp.Time)
	return eviction{due: start.Add(stay), taint: taint.Key}
}

// firstEviction returns a pod's earliest deadline under any of the given versions of its node.
func (s settings) firstEviction(pod *corev1.Pod, versions ...nodeState) eviction {
	var first eviction
	for _, node := range versions {
		for _, taint := range node.Spec.Taints {
			first = earlierEviction(first, s.evictionUnder(pod, node, taint))
		}
	}
	return first
}

// firstEviction returns a pod's earliest deadline under any of the settings.
func (p possibleSettings) firstEviction(pod *corev1.Pod, versions ...nodeState) eviction {
	var first eviction
	for _, s := range p {
		first = earlierEviction(first, s.firstEviction(pod, versions...))
	}
	return first
}

func (o *Observer) dueWithoutPolicy(pod *corev1.Pod, versions ...nodeState) bool {
	return o.rules.withoutPolicy().firstEviction(pod, versions...).dueBy(o.now.latest)
}
