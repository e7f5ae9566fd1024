package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

// PodWatch names one watch of pods.
type PodWatch struct {
	// ID is in every Update that it delivers.
	ID uint64
	// Node is empty for the pods of all nodes.
	Node string
	// From is the version after which it begins. With 0 it begins with the present pods:
	// those of all nodes as a Relisted update, those of one as Watched ones.
	From Version
}

// PodWatches runs at most one watch for each node, and one for all. It is for one goroutine.
type PodWatches struct {
	client     *Client
	deliver    func(Update)
	complaints complaints
	stops      map[string]context.CancelFunc
}

// NewPodWatches returns PodWatches with none open. deliver must not block.
func NewPodWatches(client *Client, deliver func(Update)) *PodWatches {
	return &PodWatches{client: client, deliver: deliver, stops: map[string]context.CancelFunc{}}
}

// Close ends a node's watch.
func (p *PodWatches) Close(node string) {
	if stop := p.stops[node]; stop != nil {
		stop()
		delete(p.stops, node)
	}
}

// Open starts a watch in the place of the node's last one. It runs until it is closed or Ended.
func (p *PodWatches) Open(ctx context.Context, w PodWatch) {
	p.Close(w.Node)
	ctx, p.stops[w.Node] = context.WithCancel(ctx)
	deliver := func(update Update) {
		update.Resource, update.Watch, update.OnNode = Pods, w.ID, w.Node
		p.deliver(update)
	}
	s := &source{client: p.client, resource: Pods, onNode: w.Node, complaints: &p.complaints}
	go func() {
		if w.Node == "" && w.From == 0 {
			list, err := s.listUntilItWorks(ctx)
			if err != nil {
				return
			}
			w.From = list.Version
			deliver(list)
		}
		s.follow(ctx, w.From.String(), func() {}, func(event watch.Event) {
			deliver(Update{Source: Watched, Objects: []Object{event.Object.(Object)}, Gone: event.Type == watch.Deleted})
		})
		if ctx.Err() == nil {
			deliver(Update{Source: Ended})
		}
	}()
}

// OnNode narrows a list or watch of pods to one node, by an index that only the API server's cache has.
func OnNode(node string) string { return fields.OneTermEqualSelector("spec.nodeName", node).String() }
