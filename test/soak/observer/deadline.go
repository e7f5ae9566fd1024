package observer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// admissionSeconds is the toleration that admission gives every pod for both lifecycle taints.
const admissionSeconds = 300

// eviction is a pod's deadline under one taint.
type eviction struct {
	due   time.Time
	taint string
}

func firstToleration(pod *corev1.Pod, taint corev1.Taint) (corev1.Toleration, bool) {
	for _, t := range pod.Spec.Tolerations {
		if (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value) {
			return t, true
		}
	}
	return corev1.Toleration{}, false
}

// allowance returns how long a pod may stay under a NoExecute taint.
func (s settings) allowance(pod *corev1.Pod, taint corev1.Taint) (stay time.Duration, forever bool) {
	t, found := firstToleration(pod, taint)
	switch {
	case !found:
		return 0, false
	case t.TolerationSeconds == nil:
		return 0, true
	case isLifecycleKey(t.Key) && t.Operator == corev1.TolerationOpExists && *t.TolerationSeconds == admissionSeconds:
		return s.podEvictionTimeout, s.podEvictionTimeout == Never
	}
	return time.Duration(max(0, *t.TolerationSeconds)) * time.Second, false
}

func (s settings) toleratesBothAlike(pod *corev1.Pod) bool {
	a, aForever := s.allowance(pod, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute})
	b, bForever := s.allowance(pod, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute})
	return a == b && aForever == bForever
}

// firstEviction returns the pod's earliest deadline under any of the given versions of its node.
func (s settings) firstEviction(pod *corev1.Pod, states ...nodeState) (first eviction, found bool) {
	for _, node := range states {
		for _, taint := range node.Spec.Taints {
			stay, forever := s.allowance(pod, taint)
			if taint.Effect != corev1.TaintEffectNoExecute || forever || isLifecycleKey(taint.Key) && node.ready() {
				continue
			}
			start := node.added[idOf(taint)]
			if isLifecycleKey(taint.Key) && taint.TimeAdded != nil {
				start = taint.TimeAdded.Time
				if !s.toleratesBothAlike(pod) {
					start = later(start, node.swapped)
				}
			}
			if due := later(start, pod.CreationTimestamp.Time).Add(stay); !found || due.Before(first.due) {
				first, found = eviction{due, taint.Key}, true
			}
		}
	}
	return first, found
}

// firstEviction returns the earliest under any of the settings.
func (p possible) firstEviction(pod *corev1.Pod, states ...nodeState) (first eviction, found bool) {
	for _, s := range p {
		if next, doomed := s.firstEviction(pod, states...); doomed && (!found || next.due.Before(first.due)) {
			first, found = next, true
		}
	}
	return first, found
}

func (o *Observer) dueWithoutPolicy(pod *corev1.Pod, states ...nodeState) bool {
	first, doomed := o.rules.withoutPolicy().firstEviction(pod, states...)
	return doomed && !o.now.latest.Before(first.due)
}
