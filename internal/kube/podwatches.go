package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
)

// PodWatch describes one watch of pods.
type PodWatch struct {
	// ID is in every Update that the watch delivers.
	ID uint64
	// Node is empty for the pods of all nodes.
	Node string
	// From is the version after which the watch begins. With 0 it begins with the present pods:
	// those of all nodes as a Relisted update, and those of one node as Watched updates.
	From Version
}

// PodWatches runs at most one watch for each node, and one for all nodes. It is not safe for concurrent use.
type PodWatches struct {
	client  *Client
	deliver func(Update)
	errors  *errorLog
	// cancels ends each open watch, by node.
	cancels map[string]context.CancelFunc
}

// NewPodWatches returns PodWatches with none open. deliver must not block.
func NewPodWatches(client *Client, deliver func(Update)) *PodWatches {
	return &PodWatches{
		client:  client,
		deliver: deliver,
		errors:  newErrorLog(),
		cancels: map[string]context.CancelFunc{},
	}
}

// Open starts a watch in the place of the node's last one. The watch runs until it is closed or delivers Ended.
func (p *PodWatches) Open(ctx context.Context, w PodWatch) {
	p.Close(w.Node)
	ctx, cancel := context.WithCancel(ctx)
	p.cancels[w.Node] = cancel
	go p.run(ctx, w)
}

// Close ends a node's watch, if it has one.
func (p *PodWatches) Close(node string) {
	if cancel, ok := p.cancels[node]; ok {
		cancel()
		delete(p.cancels, node)
	}
}

func (p *PodWatches) run(ctx context.Context, w PodWatch) {
	deliver := func(update Update) {
		update.Watch = w.ID
		update.OnNode = w.Node
		p.deliver(update)
	}
	lw := &listWatch{client: p.client, resource: Pods, onNode: w.Node, errors: p.errors, deliver: deliver}

	from := w.From
	if w.Node == "" && from == 0 {
		listed, err := lw.list(ctx)
		if err != nil {
			return
		}
		from = listed
	}
	lw.watch(ctx, from)
	if ctx.Err() == nil {
		deliver(Update{Resource: Pods, Source: Ended})
	}
}

// OnNode returns the field selector for one node's pods. Only the API server's cache has an index for it.
func OnNode(node string) string { return fields.OneTermEqualSelector("spec.nodeName", node).String() }
