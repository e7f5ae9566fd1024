package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/storage"
)

// statusInterval is how often a kubelet posts a status that has not changed.
const statusInterval = 5 * time.Minute

// cluster is a control plane with healthy nodes and their pods.
type cluster struct {
	*controlplane.ControlPlane
	bench       *bench
	result      *result
	kubelets    []*kubelet.Kubelet
	created     metav1.Time
	audit       *auditLog
	controllers []*controller
}

type clusterSpec struct {
	binaries      controlplane.Binaries
	nodes         int
	renewInterval time.Duration
	noPods        bool
	// noPodCache halves the API server's memory, and the pauses of its garbage collector.
	noPodCache bool
}

// withCluster runs use on a new cluster, and removes the cluster afterwards.
func (b *bench) withCluster(ctx context.Context, r *result, spec clusterSpec, use func(context.Context, *cluster) error) (err error) {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	audit, flags, err := newAuditLog(dir)
	if err != nil {
		return err
	}
	if spec.noPodCache {
		flags = append(flags, "--watch-cache-sizes=pods#0")
	}

	pods, created := podsPerNode, metav1.NewTime(time.Now().Add(-time.Hour))
	if spec.noPods {
		pods = 0
	}
	log.Printf("  Loading %d nodes and %d pods", spec.nodes, spec.nodes*pods)
	cp, err := controlplane.Start(ctx, controlplane.Options{
		Binaries: spec.binaries, APIServerFlags: flags,
		FillEtcd: func(ctx context.Context, etcd *clientv3.Client) error {
			defer log.Print("  Starting the API server")
			return storage.Put(ctx, etcd, clusterObjects(spec.nodes, pods, 4*spec.renewInterval, created))
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cp.Stop()) }()
	version, err := cp.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	r.Kubernetes = version.GitVersion

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fleet, err := kubelet.NewFleet(ctx, cp.Config, kubelet.Options{RenewInterval: spec.renewInterval, NoWatches: true})
	if err != nil {
		return err
	}
	defer fleet.Stop()
	c := &cluster{ControlPlane: cp, bench: b, result: r, audit: audit, created: created}
	for i := range spec.nodes {
		c.kubelets = append(c.kubelets, fleet.Adopt(nodeName(i)))
	}
	go c.postStatuses(ctx)
	defer func() {
		for _, running := range c.controllers {
			if running.Exited() {
				err = errors.Join(err, fmt.Errorf("%s exited:\n%s", running.subject, running.Tail(10)))
			}
			running.Kill()
		}
	}()
	return use(ctx, c)
}

// awaitHeartbeats waits for an API server that has loaded many pods to keep up with the kubelets.
func (c *cluster) awaitHeartbeats(ctx context.Context, interval time.Duration) error {
	log.Print("  Waiting for every heartbeat to be on time")
	return wait.PollUntilContextCancel(ctx, interval, false, func(ctx context.Context) (bool, error) {
		overdue := time.Now().Add(-interval - time.Second)
		leases, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(leases.Items, func(l coordinationv1.Lease) bool { return l.Spec.RenewTime.Time.Before(overdue) }), err
	})
}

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
