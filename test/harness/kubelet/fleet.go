// Package kubelet simulates what kubelets do to the API: they renew Leases, post node status, restore
// pod readiness and finish terminating pods.
package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/internal/informer"
)

// byNode is the index of pods by the name of their node.
const byNode = "node"

// Options applies to all kubelets of a fleet.
type Options struct {
	// RenewInterval is the time between heartbeats; the default is a real kubelet's 10 s. Leases state
	// four times this, rounded up to a second, as their duration.
	RenewInterval time.Duration
	// NoWatches spares a large cluster the fleet's node and pod watches. Its kubelets then leave pods
	// alone, and post status only when told to change it and on Resume.
	NoWatches bool
	// OnHeartbeat, if set, is called after every attempt at a heartbeat, from many goroutines.
	OnHeartbeat func(node string, heartbeat Heartbeat)
}

// Fleet is a set of kubelets that share one client.
type Fleet struct {
	client  kubernetes.Interface
	options Options
	// nodes and pods are nil with NoWatches.
	nodes corelisters.NodeLister
	pods  cache.Indexer

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	kubelets map[string]*Kubelet
}

// NewFleet returns an empty fleet, which runs until Stop or the end of ctx.
func NewFleet(ctx context.Context, config *rest.Config, options Options) (*Fleet, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "kubelet"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if options.RenewInterval == 0 {
		options.RenewInterval = defaultRenewInterval
	}
	f := &Fleet{client: client, options: options, kubelets: map[string]*Kubelet{}}
	f.ctx, f.cancel = context.WithCancel(ctx)
	if !options.NoWatches {
		f.nodes = corelisters.NewNodeLister(f.watch(informer.New(client, "nodes", &corev1.Node{}, nil)))
		f.pods = f.watch(informer.New(client, "pods", &corev1.Pod{}, cache.Indexers{byNode: nodeOfPod}))
	}
	return f, nil
}

func (f *Fleet) watch(source cache.SharedIndexInformer) cache.Indexer {
	f.running.Go(func() { source.RunWithContext(f.ctx) })
	return source.GetIndexer()
}

func nodeOfPod(object any) ([]string, error) {
	return []string{object.(*corev1.Pod).Spec.NodeName}, nil
}

// podsOn returns the pods of a node, as the fleet's watch last saw them.
func (f *Fleet) podsOn(node string) []*corev1.Pod {
	if f.pods == nil {
		return nil
	}
	cached, _ := f.pods.ByIndex(byNode, node) // Fails only for an index that does not exist.
	var pods []*corev1.Pod
	for _, object := range cached {
		pods = append(pods, object.(*corev1.Pod))
	}
	return pods
}

// Register creates a node and starts its kubelet. The first heartbeat has been tried when it returns.
func (f *Fleet) Register(ctx context.Context, node *corev1.Node) (*Kubelet, error) {
	if _, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("registering node %s: %w", node.Name, err)
	}
	k := newKubelet(f, node.Name)
	k.runRound(ctx)
	f.start(k)
	return k, nil
}

// Adopt starts a kubelet for a node that exists, with or without a Lease. Its first heartbeat comes at
// a random moment of the first interval, so that a large fleet is spread evenly.
func (f *Fleet) Adopt(name string) *Kubelet {
	k := newKubelet(f, name)
	f.start(k)
	return k
}

// start runs a kubelet, in the place of any other of the same node.
func (f *Fleet) start(k *Kubelet) {
	ctx, cancel := context.WithCancel(f.ctx)
	k.cancel = cancel
	f.mu.Lock()
	previous := f.kubelets[k.name]
	f.kubelets[k.name] = k
	f.mu.Unlock()
	if previous != nil {
		previous.Stop()
	}
	f.running.Go(func() { k.run(ctx) })
}

// Kubelet returns the running kubelet of a node, or nil.
func (f *Fleet) Kubelet(name string) *Kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kubelets[name]
}

func (f *Fleet) forget(k *Kubelet) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kubelets[k.name] == k {
		delete(f.kubelets, k.name)
	}
}

// Stop ends all kubelets and waits for them.
func (f *Fleet) Stop() {
	f.cancel()
	f.running.Wait()
}
