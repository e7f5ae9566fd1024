package script

import (
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

type matcher func(action.Request) bool

// requestNames has a word for each kind of request, and for some groups of them.
func requestNames() map[string]matcher {
	lists := func(resource kube.Resource) matcher {
		return func(r action.Request) bool { return r.Kind == action.List && r.Resource == resource }
	}
	names := map[string]matcher{
		"all":         func(action.Request) bool { return true },
		"reads":       func(r action.Request) bool { return !r.Kind.IsWrite() },
		"changes":     func(r action.Request) bool { return r.Kind.IsChange() },
		"no_execute":  func(r action.Request) bool { return r.Taints.StartsEviction() },
		"list_nodes":  lists(kube.Nodes),
		"list_leases": lists(kube.Leases),
		"list_pods":   lists(kube.Pods),
	}
	for _, kind := range action.Kinds() {
		names[string(kind)] = func(r action.Request) bool { return r.Kind == kind }
	}
	return names
}

func fault(effect sim.Effect) func(*line) act {
	return func(l *line) act {
		if len(l.words) > 0 && slices.Contains(jobNames, l.words[0]) {
			return jobFault(l, effect)
		}
		f := sim.Fault{Effect: effect, Matches: l.requests(), Share: l.number(l.option("share", "0")), Times: l.count(l.option("first", "0"))}
		switch effect {
		case sim.Slow:
			f.Delay = l.duration(l.next("the delay"))
		case sim.Shed:
			f.Delay = l.duration(l.option("retry-after", "1s"))
		}
		return func(st *stage) func() { return st.Inject(f) }
	}
}

func jobFault(l *line, effect sim.Effect) act {
	fault := sim.JobFault{Effect: effect, Name: l.next("a job"), Times: l.count(l.option("first", "0"))}
	if list := l.option("node", ""); list != "" {
		fault.Nodes = l.nodes(list)
	}
	if effect == sim.Slow {
		fault.Delay = l.duration(l.next("the delay"))
	}
	return func(st *stage) func() { return st.InjectIntoJobs(fault) }
}

// requests takes a list of kinds, and the options that narrow it.
func (l *line) requests() matcher {
	var kinds []matcher
	for name := range strings.SplitSeq(l.next("a list of requests"), ",") {
		kinds = append(kinds, choose(l, "request", name, requestNames()))
	}
	var nodes []string
	if list := l.option("node", ""); list != "" {
		nodes = l.nodes(list)
	}
	pod := l.option("pod", "")
	prefix, many := strings.CutSuffix(pod, "*")
	if pod != "" && !many {
		l.pod(pod)
	}
	return func(r action.Request) bool {
		return slices.ContainsFunc(kinds, func(matches matcher) bool { return matches(r) }) &&
			(nodes == nil || r.Node != nil && slices.Contains(nodes, r.Node.Name)) &&
			(pod == "" || r.Pod != nil && (r.Pod.Name == pod || many && strings.HasPrefix(r.Pod.Name, prefix)))
	}
}
