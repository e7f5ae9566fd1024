package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// errorOf has the error that comes with each outcome but OK.
var errorOf = map[action.Outcome]error{
	action.Missing:    errors.New("not found"),
	action.Outdated:   errors.New("conflict"),
	action.OverBudget: errors.New("over its disruption budget"),
	action.Refused:    errors.New("forbidden"),
	action.Failed:     errors.New("server error"),
	action.Lost:       errors.New("no answer"),
}

func failure(request action.Request, outcome action.Outcome) action.Result {
	return action.Result{Request: request, Outcome: outcome, Err: errorOf[outcome]}
}

func success(request action.Request, update *kube.Update) action.Result {
	return action.Result{Request: request, Update: update}
}

// serve is the API server, and a kubelet's port: it carries out a request that has arrived.
func (w *World) serve(request action.Request) action.Result {
	if request.Kind == action.Handshake {
		answers := w.byName[request.Node.Name].KubeletAnswers()
		return action.Result{Request: request, Reply: action.HandshakeReply{KubeletAnswers: answers}}
	}
	if !w.Reachable() {
		return failure(request, action.Lost)
	}
	if !w.TakesWrites() && needsSpace(request.Kind) {
		return failure(request, action.Failed)
	}
	result := w.route(request)
	// Every answer is current but the pods of one node, which are listed from a cache that may be behind.
	if result.Update != nil && result.Update.OnNode == "" {
		result.Update.Asked = request.At
	}
	return result
}

// needsSpace reports whether a full etcd refuses a kind of request. It still takes deletions.
func needsSpace(kind action.Kind) bool {
	return kind.IsWrite() && kind != action.DeletePod && kind != action.ForceDeletePod
}

func (w *World) route(request action.Request) action.Result {
	if request.Pod != nil {
		return w.byName[request.Pod.Node].servePod(request)
	}
	if request.Node != nil {
		return w.byName[request.Node.Name].serveNode(request)
	}
	return w.serveCluster(request)
}

// serveCluster carries out a request that is about no one node.
func (w *World) serveCluster(request action.Request) action.Result {
	result := action.Result{Request: request}
	switch request.Kind {
	case action.ReadPause:
		result.Reply = action.PauseReply{
			Cluster: action.PauseRecord{Pauses: []records.ScopedPause{{Pause: w.pause}}},
			Scoped:  action.PauseRecord{Pauses: w.policies.pauses},
		}
	case action.WritePolicyStatus:
		result.Outcome = w.storePolicyStatus(request.PolicyStatusWrite().Policy)
	case action.ReadStatus:
		if w.status == nil {
			return failure(request, action.Missing)
		}
		result.Reply = action.StatusReply{Status: w.status}
	case action.WriteStatus:
		w.status = request.StatusWrite().Status
	case action.ReadHistory:
		result.Reply = action.HistoryReply{History: w.history}
	case action.WriteHistory:
		w.history = request.HistoryWrite().History
	case action.WriteEvent:
		result.Outcome = w.storeEvent(request.Event())
	case action.List:
		result.Update = w.list(request.Resource(), w.machines)
	case action.ListServices:
		result.Reply = action.ServicesReply{Selectors: w.services}
	case action.SampleNodes:
		result.Update = &kube.Update{Resource: kube.Nodes, Source: kube.Fetched, Newest: w.newestNodeVersion()}
	default:
		panic("the simulated API server does not know the request " + request.Kind)
	}
	result.Err = errorOf[result.Outcome]
	return result
}

func (w *World) newestNodeVersion() kube.Version {
	var newest kube.Version
	for _, m := range w.machines {
		if m.node != nil {
			newest = max(newest, m.node.Version)
		}
	}
	return newest
}

// storeEvent names an event as the writer does, so that a second try is refused.
func (w *World) storeEvent(event *action.Event) action.Outcome {
	name := event.Occasion
	if name == "" {
		name = fmt.Sprint(event.At.UnixNano(), event.Object.UID, event.Reason, event.Message)
	}
	if w.events.Has(name) {
		return action.Outdated
	}
	w.events.Insert(name)
	text := fmt.Sprintf("event %s %s from %s: %s", event.Type, event.Reason, event.Source, event.Message)
	w.note(Events, nameOrCluster(event.Object.Name), text)
	return action.OK
}

// serveNode carries out a request about the machine's Node, its Lease or the list of its pods.
func (m *Machine) serveNode(request action.Request) action.Result {
	if request.Kind == action.List {
		list := m.world.list(kube.Pods, []*Machine{m})
		list.OnNode = m.Name
		return success(request, list)
	}
	if m.node == nil {
		return failure(request, action.Missing)
	}
	switch request.Kind {
	case action.ReadLease:
		if m.lease == nil {
			return failure(request, action.Missing)
		}
		return success(request, fetched(kube.Leases, m.lease))
	case action.ReadNode:
		return success(request, fetched(kube.Nodes, m.node))
	default:
		return m.writeNode(request)
	}
}

func (m *Machine) writeNode(request action.Request) action.Result {
	if request.Node.UID != m.node.UID || request.Node.Version != m.node.Version {
		return failure(request, action.Outdated)
	}
	m.world.tellLanding(request)
	m.changeNode(Writes, func(n *kube.Node) {
		*n = *request.NodeAfter()
		n.Taints = slices.Clone(n.Taints)
	})
	return success(request, fetched(kube.Nodes, m.node))
}

// servePod carries out a request about one of the machine's pods.
func (m *Machine) servePod(request action.Request) action.Result {
	i := slices.IndexFunc(m.pods, func(p storedPod) bool {
		return p.Name == request.Pod.Name && p.Namespace == request.Pod.Namespace
	})
	if i < 0 {
		return failure(request, action.Missing)
	}
	pod := m.pods[i]
	if request.Kind == action.ReadPod {
		return success(request, fetched(kube.Pods, pod.Pod))
	}
	if !meetsPreconditions(request, pod.Pod) {
		return failure(request, action.Outdated)
	}
	needsBudget := usesEvictionAPI(request.Kind) && pod.budget != "" && !pod.Terminating
	if needsBudget {
		if m.world.disruptions[pod.budget] <= 0 {
			return failure(request, action.OverBudget)
		}
		m.world.disruptions[pod.budget]--
	}
	return m.writePod(request, i)
}

func usesEvictionAPI(kind action.Kind) bool {
	return kind == action.EvictPod || kind == action.DrainPod
}

func meetsPreconditions(request action.Request, stored *kube.Pod) bool {
	if request.Pod.UID != stored.UID {
		return false
	}
	anyVersion := request.PodChange().AnyVersion
	guardedByUIDAlone := anyVersion || usesEvictionAPI(request.Kind) || request.Kind == action.ForceDeletePod
	return guardedByUIDAlone || request.Pod.Version == stored.Version
}

// writePod applies a write to the pod at an index.
func (m *Machine) writePod(request action.Request, i int) action.Result {
	m.world.tellLanding(request)
	m.world.note(Writes, request.Pod.Name, describePodWrite(request.Kind))
	if request.Kind == action.ForceDeletePod {
		m.removePod(Writes, i)
		return success(request, nil)
	}
	// The write applies to the stored pod, which may be newer than the one in the request.
	write := request
	write.Pod = m.pods[i].Pod
	m.changePod(Writes, i, func(p *kube.Pod) { *p = *write.PodAfter() })
	if request.Kind.Traits().Removes {
		// The writer takes no pod from the answer to a deletion or an eviction.
		return success(request, nil)
	}
	return success(request, fetched(kube.Pods, m.pods[i].Pod))
}

func (w *World) tellLanding(request action.Request) {
	if w.Hooks.Landing != nil {
		w.Hooks.Landing(request)
	}
}

// list returns the Nodes, the Leases or the pods of some machines.
func (w *World) list(resource kube.Resource, machines []*Machine) *kube.Update {
	list := &kube.Update{Resource: resource, Source: kube.Listed, Version: w.version}
	for _, m := range machines {
		switch {
		case resource == kube.Nodes && m.node != nil:
			list.Objects = append(list.Objects, m.node)
		case resource == kube.Leases && m.lease != nil:
			list.Objects = append(list.Objects, m.lease)
		case resource == kube.Pods:
			for _, pod := range m.pods {
				list.Objects = append(list.Objects, pod.Pod)
			}
		}
	}
	return list
}

func fetched(resource kube.Resource, object kube.Object) *kube.Update {
	return &kube.Update{Resource: resource, Source: kube.Fetched, Objects: []kube.Object{object}}
}
