package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

// The timings of a real kubelet.
const (
	defaultRenewInterval = 10 * time.Second
	renewalsPerLease     = 4
	// statusInterval is how often a kubelet posts a status that has not changed.
	statusInterval = 5 * time.Minute
)

// clusterSpec says which cluster a scenario wants.
type clusterSpec struct {
	binaries      controlplane.Binaries
	nodes         int
	podsPerNode   int
	renewInterval time.Duration
	// noPodCache turns off the watch cache of pods, and of nothing else. That halves the API server's memory,
	// and the pauses of its garbage collector.
	noPodCache bool
}

// cluster is a control plane with healthy nodes and their pods.
type cluster struct {
	*controlplane.ControlPlane
	bench  *bench
	result *result
	spec   clusterSpec
	// created is the creation time of every object.
	created     metav1.Time
	audit       *auditLog
	kubelets    []*kubelet.Kubelet
	controllers []*controller
}

// withCluster runs use on a new cluster, and removes the cluster afterwards.
func (b *bench) withCluster(
	ctx context.Context, r *result, spec clusterSpec, use func(context.Context, *cluster) error,
) (err error) {
	auditDir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(auditDir)) }()
	audit, err := newAuditLog(auditDir)
	if err != nil {
		return err
	}

	c := &cluster{bench: b, result: r, spec: spec, audit: audit, created: metav1.NewTime(time.Now().Add(-time.Hour))}
	if err := c.startControlPlane(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	r.Kubernetes = version.GitVersion

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fleet, err := kubelet.NewFleet(ctx, c.Config, kubelet.Options{RenewInterval: spec.renewInterval, NoWatches: true})
	if err != nil {
		return err
	}
	defer fleet.Stop()
	for i := range spec.nodes {
		c.kubelets = append(c.kubelets, fleet.Adopt(nodeName(i)))
	}
	go c.postStatuses(ctx)

	err = use(ctx, c)
	return errors.Join(err, c.killControllers())
}

// startControlPlane writes the cluster's objects straight into etcd, before the API server starts.
func (c *cluster) startControlPlane(ctx context.Context) error {
	flags := c.audit.apiServerFlags()
	if c.spec.noPodCache {
		flags = append(flags, "--watch-cache-sizes=pods#0")
	}
	fill := func(ctx context.Context, etcd *clientv3.Client) error {
		log.Printf("  Loading %d nodes and %d pods", c.spec.nodes, c.spec.nodes*c.spec.podsPerNode)
		if err := storage.Put(ctx, etcd, clusterObjects(c.spec, c.created)); err != nil {
			return err
		}
		log.Print("  Starting the API server")
		return nil
	}
	var err error
	c.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{
		Binaries:       c.spec.binaries,
		APIServerFlags: flags,
		FillEtcd:       fill,
	})
	return err
}

// killControllers ends every controller, and reports those that had exited by themselves.
func (c *cluster) killControllers() error {
	var exits []error
	for _, running := range c.controllers {
		if running.Exited() {
			exits = append(exits, fmt.Errorf("%s exited:\n%s", running.subject, running.Tail(10)))
		}
		running.Kill()
	}
	c.controllers = nil
	return errors.Join(exits...)
}

// awaitHeartbeats waits for an API server that has loaded many objects to keep up with the kubelets.
func (c *cluster) awaitHeartbeats(ctx context.Context) error {
	log.Print("  Waiting for every heartbeat to be on time")
	return wait.PollUntilContextCancel(ctx, c.spec.renewInterval, false, c.heartbeatsOnTime)
}

func (c *cluster) heartbeatsOnTime(ctx context.Context) (bool, error) {
	overdue := time.Now().Add(-c.spec.renewInterval - time.Second)
	leases, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, lease := range leases.Items {
		if lease.Spec.RenewTime.Time.Before(overdue) {
			return false, nil
		}
	}
	return true, nil
}

// postStatuses has the kubelets post their status in turn, each once in statusInterval.
func (c *cluster) postStatuses(ctx context.Context) {
	turns := time.NewTicker(statusInterval / time.Duration(len(c.kubelets)))
	defer turns.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-turns.C:
			c.kubelets[i%len(c.kubelets)].SetReady(true)
		}
	}
}
