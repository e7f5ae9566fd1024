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

var qosClasses = map[string]kube.QoS{
	"BestEffort": kube.BestEffort,
	"Burstable":  kube.Burstable,
	"Guaranteed": kube.Guaranteed,
}

// addPods names each pod NAME@NODE, or NAME1@NODE and so on if a node gets several.
func addPods(l *line) act {
	name := l.next("the pod's name")
	nodes := l.nextNodes()
	count := l.count(l.option("count", "1"))
	spec := l.podOptions()
	spec.App = name

	byNode := map[string][]sim.PodSpec{}
	for _, node := range nodes {
		for i := range count {
			spec.Name = name + "@" + node
			if count > 1 {
				spec.Name = fmt.Sprintf("%s%d@%s", name, i+1, node)
			}
			byNode[node] = append(byNode[node], spec)
			l.script.pods[spec.Name] = declaredPod{PodSpec: spec, node: node}
		}
	}
	add := func(m *sim.Machine) {
		for _, spec := range byNode[m.Name] {
			m.AddPod(spec)
		}
	}
	return onMachines(nodes, add, nil)
}

func (l *line) podOptions() sim.PodSpec {
	return sim.PodSpec{
		Tolerations: l.tolerations(),
		Priority:    int32(l.count(l.option("priority", "0"))),
		QoS:         choose(l, "class", l.option("qos", "BestEffort"), qosClasses),
		Budget:      l.option("budget", ""),
		Pinned:      l.flag("pinned"),
		Server:      l.flag("server"),
		Mirror:      l.flag("mirror"),
		Stateful:    l.flag("stateful"),
		Volume:      l.flag("volume"),
	}
}

// tolerations takes tolerate=KEY:TIME,KEY:TIME. The key "down" stands for both lifecycle taints.
func (l *line) tolerations() []v1.Toleration {
	list := l.option("tolerate", "")
	if list == "" {
		return nil
	}
	var tolerations []v1.Toleration
	for item := range strings.SplitSeq(list, ",") {
		key, length, _ := strings.Cut(item, ":")
		keys := []string{taintKey(key)}
		if key == "down" {
			keys = []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable}
		}
		for _, key := range keys {
			tolerations = append(tolerations, l.toleration(key, length))
		}
	}
	return tolerations
}

func (l *line) toleration(key, length string) v1.Toleration {
	toleration := v1.Toleration{Key: key, Operator: v1.TolerationOpExists}
	if length != "forever" {
		toleration.Effect = v1.TaintEffectNoExecute
		toleration.TolerationSeconds = ptr.To(int64(l.duration(length) / time.Second))
	}
	return toleration
}

// pod returns the declared pod of a name.
func (l *line) pod(name string) declaredPod {
	pod, ok := l.script.pods[name]
	if !ok {
		l.fail("no pod %q has been declared; pods are named NAME@NODE", name)
	}
	return pod
}

// onPod makes an act of a change to a pod.
func onPod(pod declaredPod, change func(*kube.Pod)) act {
	return onMachines([]string{pod.node}, func(m *sim.Machine) { m.EditPod(pod.Name, change) }, nil)
}

func editPod(l *line) act {
	pod := l.pod(l.next("a pod"))
	tolerations := l.tolerations()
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
	name := l.next("the budget's name")
	allowed := l.count(l.next("the number of evictions"))
	return final(func(st *stage) { st.AllowDisruptions(name, allowed) })
}

func service(l *line) act {
	name := l.next("the name of its pods")
	return final(func(st *stage) { st.AddService(name) })
}
