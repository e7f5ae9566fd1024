package engine_test

import (
	"errors"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
)

var errRefused = errors.New("refused by the simulation")

func (w *world) list(resource cluster.Resource, onNode string) *cluster.Update {
	list := &cluster.Update{Resource: resource, Source: cluster.Listed, Version: w.version, OnNode: onNode}
	for _, m := range w.machines {
		switch {
		case resource == cluster.Nodes:
			list.Objects = append(list.Objects, m.node)
		case resource == cluster.Leases:
			list.Objects = append(list.Objects, m.lease)
		case onNode == "" || onNode == m.node.Name:
			for _, pod := range m.pods {
				list.Objects = append(list.Objects, pod)
			}
		}
	}
	return list
}

func fetched(resource cluster.Resource, object cluster.Object) *cluster.Update {
	return &cluster.Update{Resource: resource, Source: cluster.Fetched, Objects: []cluster.Object{object}}
}

// serve is the API server.
func (w *world) serve(request action.Request) action.Result {
	result := action.Result{Request: request, Outcome: w.refuse(request)}
	if w.down {
		result.Outcome = action.Lost
	}
	if result.Outcome == action.OK {
		switch {
		case request.Pod != nil:
			w.servePod(&result)
		case request.Node != nil:
			w.serveNode(&result)
		default:
			w.serveCluster(&result)
		}
	}
	result.OthersAnswer = request.Kind == action.Probe && !w.down
	if result.Update != nil {
		result.Update.Asked = request.At
	}
	if result.Outcome != action.OK {
		result.Err = errRefused
	} else if request.Kind.IsChange() || request.Kind == action.WriteEvent {
		w.landed = append(w.landed, request)
	}
	return result
}

func (w *world) serveCluster(r *action.Result) {
	switch r.Kind {
	case action.Probe:
		r.Pause = w.pause
	case action.ReadStatus:
		r.Recorded = w.recorded
	case action.WriteStatus:
		w.recorded = r.Status
	case action.List:
		r.Update = w.list(r.Resource, "")
	case action.SampleNodes:
		r.Update = &cluster.Update{Resource: cluster.Nodes, Source: cluster.Fetched}
		for _, m := range w.machines {
			r.Update.Newest = max(r.Update.Newest, m.node.Version)
		}
	}
}

func (w *world) serveNode(r *action.Result) {
	switch m := w.byName[r.Node.Name]; {
	case r.Kind == action.ReadLease:
		r.Update = fetched(cluster.Leases, m.lease)
	case r.Kind == action.ReadNode:
		r.Update = fetched(cluster.Nodes, m.node)
	case r.Kind == action.List:
		r.Update = w.list(cluster.Pods, m.node.Name)
	case r.Node.Version != m.node.Version:
		r.Outcome = action.Outdated
	default:
		w.beforeWrite(r.Request)
		w.changeNode(m, func(n *cluster.Node) {
			*n = *r.NodeAfter()
			n.Taints = slices.Clone(n.Taints)
		})
		r.Update = fetched(cluster.Nodes, m.node)
	}
}

func (w *world) servePod(r *action.Result) {
	m := w.byName[r.Pod.Node]
	i := slices.IndexFunc(m.pods, func(p *cluster.Pod) bool { return p.UID == r.Pod.UID })
	guarded := !r.AnyVersion && r.Kind != action.EvictPod && r.Kind != action.DrainPod
	switch {
	case i < 0:
		r.Outcome = action.Missing
	case r.Kind == action.ReadPod:
		r.Update = fetched(cluster.Pods, m.pods[i])
	case guarded && r.Pod.Version != m.pods[i].Version:
		r.Outcome = action.Outdated
	default:
		w.beforeWrite(r.Request)
		w.changePod(m, i, func(p *cluster.Pod) { *p = *r.PodAfter() })
		if pod := m.pods[i]; pod.Terminating {
			m.pods = slices.Delete(m.pods, i, i+1)
			w.publish(cluster.Pods, pod, true)
		} else {
			r.Update = fetched(cluster.Pods, pod)
		}
	}
}
