package script

import (
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file has the verbs that trouble the manager's requests and jobs.

// matcher picks some requests.
type matcher func(action.Request) bool

// requestNames has a word for each kind of request, and for some groups of them.
func requestNames() map[string]matcher {
	lists := func(resource kube.Resource) matcher {
		return func(r action.Request) bool { return r.Kind == action.List && r.Resource() == resource }
	}
	names := map[string]matcher{
		"all":         anyRequest,
		"reads":       func(r action.Request) bool { return !r.Kind.IsWrite() },
		"changes":     func(r action.Request) bool { return r.Kind.IsChange() },
		"no_execute":  func(r action.Request) bool { return r.StartsEviction() },
		"list_nodes":  lists(kube.Nodes),
		"list_leases": lists(kube.Leases),
		"list_pods":   lists(kube.Pods),
	}
	for _, kind := range action.Kinds() {
		names[string(kind)] = func(r action.Request) bool { return r.Kind == kind }
	}
	return names
}

// fault makes the verb of an effect. Its first argument is the name of a job, or a list of requests.
func fault(effect sim.Effect) func(*line) act {
	return func(l *line) act {
		namesJob := len(l.words) > 0 && slices.Contains(jobNames, l.words[0])
		if namesJob {
			return jobFault(l, effect)
		}
		return requestFault(l, effect)
	}
}

func requestFault(l *line, effect sim.Effect) act {
	fault := sim.Fault{Effect: effect}
	fault.Matches = l.requests()
	fault.Share = l.number(l.option("share", "0"))
	fault.Times = l.count(l.option("first", "0"))
	switch effect {
	case sim.Slow:
		fault.Delay = l.duration(l.next("the delay"))
	case sim.Shed:
		fault.Delay = l.duration(l.option("retry-after", "1s"))
	}
	return func(st *stage) func() { return st.Inject(fault) }
}

func jobFault(l *line, effect sim.Effect) act {
	fault := sim.JobFault{Effect: effect}
	fault.Name = l.next("a job")
	fault.Times = l.count(l.option("first", "0"))
	fault.Nodes = l.nodeOption()
	if effect == sim.Slow {
		fault.Delay = l.duration(l.next("the delay"))
	}
	return func(st *stage) func() { return st.InjectIntoJobs(fault) }
}

// requests takes a list of kinds, and the options that narrow it.
func (l *line) requests() matcher {
	isOfKind := l.matchKinds()
	isAboutNode := l.matchNodes()
	isAboutPod := l.matchPods()
	return func(r action.Request) bool { return isOfKind(r) && isAboutNode(r) && isAboutPod(r) }
}

func (l *line) matchKinds() matcher {
	var kinds []matcher
	for name := range strings.SplitSeq(l.next("a list of requests"), ",") {
		kinds = append(kinds, choose(l, "request", name, requestNames()))
	}
	return func(r action.Request) bool {
		return slices.ContainsFunc(kinds, func(matches matcher) bool { return matches(r) })
	}
}

// matchNodes takes node=NODES.
func (l *line) matchNodes() matcher {
	nodes := l.nodeOption()
	if nodes == nil {
		return anyRequest
	}
	return func(r action.Request) bool { return r.Node != nil && slices.Contains(nodes, r.Node.Name) }
}

// matchPods takes pod=POD or pod=PREFIX*.
func (l *line) matchPods() matcher {
	pattern := l.option("pod", "")
	if pattern == "" {
		return anyRequest
	}
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return func(r action.Request) bool { return r.Pod != nil && strings.HasPrefix(r.Pod.Name, prefix) }
	}
	name := l.pod(pattern).Name
	return func(r action.Request) bool { return r.Pod != nil && r.Pod.Name == name }
}

func anyRequest(action.Request) bool { return true }
