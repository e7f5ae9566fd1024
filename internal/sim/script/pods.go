package script

import (
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// addPods names each pod NAME@NODE, or NAME1@NODE and so on if a node gets several.
func addPods(l *line) act {
	name, nodes := l.next("the pod's name"), l.nextNodes()
	count := l.count(l.option("count", "1"))
	spec := sim.PodSpec{
		Tolerations: l.tolerations(), Priority: int32(l.count(l.option("priority", "0"))),
		Pinned: l.flag("pinned"), Budget: l.option("budget", ""), App: name, Server: l.flag("server"), Mirror: l.flag("mirror"), Volume: l.flag("volume"),
		QoS: choose(l, "class", l.option("qos", "BestEffort"), map[string]kube.QoS{
			"BestEffort": kube.BestEffort, "Burstable": kube.Burstable, "Guaranteed": kube.Guaranteed,
		}),
	}
	specs := map[string][]sim.PodSpec{}
	for _, node := range nodes {
		for i := range count {
			if spec.Name = name + "@" + node; count > 1 {
				spec.Name = fmt.Sprintf("%s%d@%s", name, i+1, node)
			}
			specs[node], l.script.pods[spec.Name] = append(specs[node], spec), declaredPod{spec, node}
		}
	}
	return onMachines(nodes, func(m *sim.Machine) {
		for _, spec := range specs[m.Name] {
			m.AddPod(spec)
		}
	}, nil)
}

// tolerations takes tolerate=KEY:TIME,KEY:TIME. The key "down" stands for both lifecycle taints.
func (l *line) tolerations() (tolerations []v1.Toleration) {
	list := l.option("tolerate", "")
	if list == "" {
		return nil
	}
	for item := range strings.SplitSeq(list, ",") {
		key, length, _ := strings.Cut(item, ":")
		toleration := v1.Toleration{Operator: v1.TolerationOpExists}
		if length != "forever" {
			toleration.Effect, toleration.TolerationSeconds = v1.TaintEffectNoExecute, ptr.To(int64(l.duration(length)/time.Second))
		}
		keys := []string{key}
		if key == "down" {
			keys = []string{"not-ready", "unreachable"}
		}
		for _, key := range keys {
			toleration.Key = taintKey(key)
			tolerations = append(tolerations, toleration)
		}
	}
	return tolerations
}

func (l *line) pod(name string) declaredPod {
	pod, ok := l.script.pods[name]
	if !ok {
		l.fail("no pod %q has been declared; pods are named NAME@NODE", name)
	}
	return pod
}

func onPod(pod declaredPod, change func(*kube.Pod)) act {
	return onMachines([]string{pod.node}, func(m *sim.Machine) { m.EditPod(pod.Name, change) }, nil)
}

func editPod(l *line) act {
	pod, tolerations := l.pod(l.next("a pod")), l.tolerations()
	return onPod(pod, func(p *kube.Pod) {
		if tolerations != nil {
			p.Tolerations = tolerations
		}
	})
}

func terminatePod(l *line) act {
	return onPod(l.pod(l.next("a pod")), func(p *kube.Pod) { p.Terminating = true })
}

func replacePod(l *line) act {
	pod := l.pod(l.next("a pod"))
	return onMachines([]string{pod.node}, func(m *sim.Machine) { m.AddPod(pod.PodSpec) }, nil)
}

func budget(l *line) act {
	name, allowed := l.next("the budget's name"), l.count(l.next("the number of evictions"))
	return final(func(st *stage) { st.AllowDisruptions(name, allowed) })
}

func service(l *line) act {
	name := l.next("the name of its pods")
	return final(func(st *stage) { st.AddService(name) })
}
