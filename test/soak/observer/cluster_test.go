package observer

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	unreachable = corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
	notReady    = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}
	degraded    = corev1.Taint{Key: degradedKey, Effect: corev1.TaintEffectNoSchedule}
	unhealthy   = corev1.Taint{Key: unhealthyKey, Effect: corev1.TaintEffectNoSchedule}
	foreign     = corev1.Taint{Key: "example.com/repair", Value: "1", Effect: corev1.TaintEffectNoExecute}
)

// cluster writes a history on a made-up clock: one zone of nodes a to f, each renewing every second.
type cluster struct {
	*Observer
	time   time.Time
	lag    time.Duration
	state  map[string]*corev1.Node
	silent sets.Set[string]
}

func newCluster() *cluster {
	c := &cluster{
		Observer: New(Rules{
			Grace:              6 * time.Second,
			RenewInterval:      time.Second,
			PodEvictionTimeout: 8 * time.Second,
			BudgetWait:         5 * time.Second,
			DegradedWindow:     time.Minute,
			EvictionRate:       0.5,
			UnhealthyShare:     0.55,
			MassSilenceShare:   0.6,
			ChangeLag:          10 * time.Second,
			InFlight:           2 * time.Second,
			Jitter:             time.Second,
		}),
		time:   time.Unix(1_000_000, 0),
		state:  map[string]*corev1.Node{},
		silent: sets.New[string](),
	}
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		c.state[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			CreationTimestamp: metav1.NewTime(c.time),
			Labels:            map[string]string{corev1.LabelTopologyZone: "z"},
		}}
		c.setReady(name, corev1.ConditionTrue)
	}
	c.wait(10)
	return c
}

func (c *cluster) wait(seconds int) {
	for range seconds {
		c.time = c.time.Add(time.Second)
		c.renew(metav1.NamespaceSystem, "leader")
		for name := range c.state {
			if !c.silent.Has(name) {
				c.renew(corev1.NamespaceNodeLease, name)
			}
		}
	}
}

func (c *cluster) renew(namespace, name string) {
	c.Observe(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: c.time}},
	}, false, c.time.Add(c.lag))
}

func (c *cluster) editNode(name string, edit func(*corev1.Node)) {
	c.state[name] = c.state[name].DeepCopy()
	edit(c.state[name])
	c.Observe(c.state[name], false, c.time.Add(c.lag))
}

func (c *cluster) setReady(name string, status corev1.ConditionStatus) {
	c.editNode(name, func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	})
}

func (c *cluster) reportDegraded(name string) {
	c.editNode(name, func(n *corev1.Node) {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type:   degradedCondition,
			Status: corev1.ConditionTrue,
		})
	})
}

// setTaints keeps timeAdded across a swap, as the controller does.
func (c *cluster) setTaints(name string, taints ...corev1.Taint) {
	c.editNode(name, func(n *corev1.Node) {
		added := &metav1.Time{Time: c.time}
		if len(n.Spec.Taints) > 0 {
			added = n.Spec.Taints[0].TimeAdded
		}
		n.Spec.Taints = slices.Clone(taints)
		for i := range taints {
			n.Spec.Taints[i].TimeAdded = added
		}
	})
}

// lose silences nodes and rightly marks them.
func (c *cluster) lose(names ...string) {
	c.silent.Insert(names...)
	c.wait(6)
	for _, name := range names {
		c.setReady(name, corev1.ConditionUnknown)
	}
}

func (c *cluster) flap(times int, names ...string) {
	for range times {
		c.silent.Insert(names...)
		c.wait(4)
		c.silent.Delete(names...)
		c.wait(1)
	}
}

type podOption func(*corev1.Pod)

func tolerating(taint corev1.Taint, seconds int64) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{
			Key:               taint.Key,
			Operator:          corev1.TolerationOpExists,
			Effect:            taint.Effect,
			TolerationSeconds: &seconds,
		})
	}
}

func toleratingAll(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func mirrored(p *corev1.Pod) {
	p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
}

func withBudget(p *corev1.Pod) { p.Labels = map[string]string{GuardedLabel: ""} }

func ownedBy(kind string) podOption {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
	}
}

func (c *cluster) addPod(node string, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              "web",
			UID:               types.UID("on-" + node),
			CreationTimestamp: metav1.NewTime(c.time),
		},
		Spec: corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, option := range options {
		option(pod)
	}
	c.Observe(pod, false, c.time)
	return pod
}

func (c *cluster) markPod(pod *corev1.Pod) {
	pod = pod.DeepCopy()
	pod.Status.Conditions[0].Status = corev1.ConditionFalse
	c.Observe(pod, false, c.time)
}

func (c *cluster) deletePod(pod *corev1.Pod) { c.terminate(pod, "DeletionByTaintManager") }
func (c *cluster) drainPod(pod *corev1.Pod)  { c.terminate(pod, "EvictionByEvictionAPI") }

func (c *cluster) terminate(pod *corev1.Pod, reason string) {
	pod = pod.DeepCopy()
	pod.DeletionTimestamp = &metav1.Time{Time: c.time}
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
		Type:   corev1.DisruptionTarget,
		Reason: reason,
	})
	c.Observe(pod, false, c.time)
}
