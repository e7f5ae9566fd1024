package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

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

// serve is the API server: it carries out a request that has reached it.
func (w *World) serve(request action.Request) action.Result {
	result := action.Result{Request: request}
	switch {
	case request.Kind == action.Handshake:
		m := w.byName[request.Node.Name]
		result.KubeletAnswers = m.alive || m.isolated
	case w.outages > 0:
		result.Outcome = action.Lost
	// A full etcd still takes deletions.
	case w.fullStores > 0 && request.Kind.IsWrite() && request.Kind != action.DeletePod && request.Kind != action.ForceDeletePod:
		result.Outcome = action.Failed
	case request.Pod != nil:
		w.byName[request.Pod.Node].servePod(&result)
	case request.Node != nil:
		w.byName[request.Node.Name].serveNode(&result)
	default:
		w.serveCluster(&result)
	}
	// The pods of one node are listed from a cache, which may be behind.
	if result.Update != nil && result.Update.OnNode == "" {
		result.Update.Asked = request.At
	}
	result.Err = errorOf[result.Outcome]
	return result
}

func (w *World) serveCluster(r *action.Result) {
	switch r.Kind {
	case action.ReadPause:
		r.Pause, r.Scoped.Pauses = w.pause, w.policies.pauses
	case action.WritePolicyStatus:
		r.Outcome = w.storePolicyStatus(r.Policy)
	case action.ReadStatus:
		if r.Recorded = w.recorded; w.recorded == nil {
			r.Outcome = action.Missing
		}
	case action.WriteStatus:
		w.recorded = r.Status
	case action.ReadHistory:
		r.StoredHistory = w.history
	case action.WriteHistory:
		w.history = r.History
	case action.WriteEvent:
		r.Outcome = w.storeEvent(r.Event)
	case action.List:
		r.Update = w.list(r.Resource, w.machines)
	case action.ListServices:
		r.Selectors = w.services
	case action.SampleNodes:
		r.Update = &kube.Update{Resource: kube.Nodes, Source: kube.Fetched}
		for _, m := range w.machines {
			if m.node != nil {
				r.Update.Newest = max(r.Update.Newest, m.node.Version)
			}
		}
	default:
		panic("the simulated API server does not know the request " + r.Kind)
	}
}

// storeEvent names an event as the writer does, so that a second try is refused.
func (w *World) storeEvent(e *action.Event) action.Outcome {
	name := cmp.Or(e.Occasion, fmt.Sprint(e.At.UnixNano(), e.Object.UID, e.Reason, e.Message))
	if w.events.Has(name) {
		return action.Outdated
	}
	w.events.Insert(name)
	w.note(Events, cmp.Or(e.Object.Name, "cluster"), "event", e.Type, e.Reason, "from", e.Source+":", e.Message)
	return action.OK
}

func (m *Machine) serveNode(r *action.Result) {
	switch {
	case r.Kind == action.List:
		r.Update = m.world.list(kube.Pods, []*Machine{m})
		r.Update.OnNode = m.Name
	case m.node == nil, r.Kind == action.ReadLease && m.lease == nil:
		r.Outcome = action.Missing
	case r.Kind == action.ReadLease:
		r.Update = fetched(kube.Leases, m.lease)
	case r.Kind == action.ReadNode:
		r.Update = fetched(kube.Nodes, m.node)
	case r.Node.UID != m.node.UID || r.Node.Version != m.node.Version:
		r.Outcome = action.Outdated
	default:
		m.world.landing(r.Request)
		m.changeNode(Writes, func(n *kube.Node) {
			*n = *r.NodeAfter()
			n.Taints = slices.Clone(n.Taints)
		})
		r.Update = fetched(kube.Nodes, m.node)
	}
}

func (m *Machine) servePod(r *action.Result) {
	w, i := m.world, m.podIndexOf(r.Pod)
	if i < 0 {
		r.Outcome = action.Missing
		return
	}
	pod := m.pods[i]
	eviction := r.Kind == action.EvictPod || r.Kind == action.DrainPod
	budgeted := eviction && pod.budget != "" && !pod.Terminating
	switch {
	case r.Kind == action.ReadPod:
		r.Update = fetched(kube.Pods, pod.Pod)
	case r.Pod.UID != pod.UID, !r.AnyVersion && !eviction && r.Kind != action.ForceDeletePod && r.Pod.Version != pod.Version:
		r.Outcome = action.Outdated
	case budgeted && w.disruptions[pod.budget] <= 0:
		r.Outcome = action.OverBudget
	default:
		if budgeted {
			w.disruptions[pod.budget]--
		}
		w.landing(r.Request)
		if w.Hooks.Noted != nil {
			w.note(Writes, pod.Name, describePodWrite(r.Kind))
		}
		if r.Kind == action.ForceDeletePod {
			m.removePod(Writes, i)
			return
		}
		// The write applies to the stored pod, which may be newer than the one in the request.
		write := r.Request
		write.Pod = pod.Pod
		m.changePod(Writes, i, func(p *kube.Pod) { *p = *write.PodAfter() })
		if !eviction && r.Kind != action.DeletePod {
			r.Update = fetched(kube.Pods, m.pods[i].Pod)
		}
	}
}

func (w *World) landing(request action.Request) {
	if w.Hooks.Landing != nil {
		w.Hooks.Landing(request)
	}
}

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
