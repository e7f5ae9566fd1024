// Package storage reads and writes a test cluster's etcd directly, in the API
// server's own encoding. That loads a large cluster in seconds, and shows every
// accepted write in one order, even while the API server restarts.
package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	nodePrefix  = "/registry/minions/"
	podPrefix   = "/registry/pods/"
	leasePrefix = "/registry/leases/"

	// etcd takes at most 128 operations and 1.5 MiB in one transaction.
	batchSize = 64
	writers   = 4
)

var serializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// Put writes Nodes, Pods and Leases. Nothing validates them, so each needs a
// UID and a creation time.
func Put(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object]) error {
	return apply(ctx, etcd, objects, func(key string, object runtime.Object) (clientv3.Op, error) {
		value, err := runtime.Encode(serializer, object)
		return clientv3.OpPut(key, string(value)), err
	})
}

// Delete removes Nodes, Pods and Leases.
func Delete(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object]) error {
	return apply(ctx, etcd, objects, func(key string, _ runtime.Object) (clientv3.Op, error) {
		return clientv3.OpDelete(key), nil
	})
}

func apply(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object],
	operation func(key string, object runtime.Object) (clientv3.Op, error),
) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	commit := func(batch []clientv3.Op) {
		group.Go(func() error {
			_, err := etcd.Txn(ctx).Then(batch...).Commit()
			return err
		})
	}
	var batch []clientv3.Op
	for object := range objects {
		var op clientv3.Op
		key, err := identify(object)
		if err == nil {
			op, err = operation(key, object)
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err(), group.Wait())
		}
		if batch = append(batch, op); len(batch) == batchSize {
			commit(batch)
			batch = nil
		}
	}
	commit(batch)
	return group.Wait()
}

// identify returns an object's key, and sets the kind that its encoding must name.
func identify(object runtime.Object) (key string, err error) {
	switch o := object.(type) {
	case *corev1.Node:
		key, o.APIVersion, o.Kind = nodePrefix+o.Name, "v1", "Node"
	case *corev1.Pod:
		key, o.APIVersion, o.Kind = podPrefix+o.Namespace+"/"+o.Name, "v1", "Pod"
	case *coordinationv1.Lease:
		key, o.APIVersion, o.Kind = leasePrefix+o.Namespace+"/"+o.Name, "coordination.k8s.io/v1", "Lease"
	default:
		err = fmt.Errorf("cannot store a %T", object)
	}
	return key, err
}
