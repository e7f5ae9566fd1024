package status

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxNamesInCommand is how many nodes a command names, unless the report is wide.
const maxNamesInCommand = 50

// advice is what an operator should do about a trouble. The more urgent comes first.
type advice int

const (
	noAdvice advice = iota
	confirmOff
	checkNetwork
	switchOffIfHung
	previewFence
	resetRepair
	untaint
	mendDevices
	follow
)

// advise returns a sentence and a command for each thing that an operator should do.
func (r *Report) advise(findings []finding, wide bool) []table.Table {
	if !r.Leading {
		// Only a leader acts on an order, so this comes before all else.
		return []table.Table{advised("Find out why no manager runs. Look at its systemd unit, or at its pods:",
			r.Shell.Kubectl("get", "pods", "-n", "kube-system", "-o", "wide"))}
	}
	nodes := map[advice][]string{}
	for _, f := range findings {
		a := f.advice
		if a == confirmOff && r.stuckStatefulPods(f) == 0 {
			a = previewFence // Most other pods are replaced without anybody's help.
		}
		nodes[a] = append(nodes[a], namesOf(f.cases)...)
	}
	var tables []table.Table
	for a := confirmOff; a <= follow; a++ {
		if len(nodes[a]) > 0 && (a != follow || len(tables) == 0) {
			tables = append(tables, r.adviseOn(a, nodes[a], wide))
		}
	}
	return tables
}

func (r *Report) adviseOn(a advice, names []string, wide bool) table.Table {
	switch a {
	case confirmOff:
		return r.adviseFence("First see for yourself that the power is off: two copies of a pod can ruin its volume. "+
			"Then run:", names, wide, "--confirmed-off")
	case previewFence:
		return r.adviseFence("If the pods must not wait, this shows what a failover would delete, and changes nothing:",
			names, wide)
	case switchOffIfHung:
		return advised("Check the network. If a machine hangs, switch it off at its BMC. To follow what happens:",
			r.Shell.Manager("status", "--watch"))
	case checkNetwork:
		return advised("Check the network, the API server's load balancer and the kubelets. To follow what happens:",
			r.Shell.Manager("status", "--watch"))
	case resetRepair:
		return advised("Mend each machine by hand. Then have its node checked anew, as with:",
			r.Shell.Manager("repair", names[0], "--reset"))
	case untaint:
		taint := v1.TaintNodeOutOfService + "-"
		return advised("Once the old pods are gone and their volumes are detached, take the taint off:",
			r.Shell.Kubectl(slices.Concat([]string{"taint", "nodes"}, names, []string{taint})...))
	case mendDevices:
		return advised("Mend what is named below. The manager notices by itself, and this then passes:",
			r.Shell.Manager("check"))
	}
	if r.Pods != nil {
		return advised("To see what has happened so far:", r.Shell.Manager("history", names[0]))
	}
	return advised("To see one node in full:", r.Shell.Manager("status", names[0]))
}

// adviseFence selects the nodes by a label if that takes no other node, and else names them.
func (r *Report) adviseFence(sentence string, names []string, wide bool, flags ...string) table.Table {
	command := func(nodes ...string) []string {
		return r.Shell.Manager(slices.Concat([]string{"fence"}, nodes, flags)...)
	}
	if label, exact := r.commonLabel(names); exact {
		return advised(sentence, command("-l", label))
	}
	if wide || len(names) <= maxNamesInCommand {
		return advised(sentence, command(names...))
	}
	t := advised(sentence, command(names[:maxNamesInCommand]...))
	t.Add(fmt.Sprintf("That is %d of %d nodes; -o wide names all.", maxNamesInCommand, len(names)))
	return t
}

func advised(sentence string, command []string) table.Table {
	t := table.Table{{sentence}}
	t.AddCommand(command...)
	return t
}
