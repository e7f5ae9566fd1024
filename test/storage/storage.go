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
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	return commitAll(ctx, etcd, objects, putOperation)
}

// Delete removes Nodes, Pods and Leases.
func Delete(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object]) error {
	return commitAll(ctx, etcd, objects, deleteOperation)
}

// operation says what etcd is to do with one object.
type operation func(runtime.Object) (clientv3.Op, error)

func putOperation(object runtime.Object) (clientv3.Op, error) {
	key, kind, err := identify(object)
	if err != nil {
		return clientv3.Op{}, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind) // The encoding must name the kind.
	value, err := runtime.Encode(serializer, object)
	if err != nil {
		return clientv3.Op{}, err
	}
	return clientv3.OpPut(key, string(value)), nil
}

func deleteOperation(object runtime.Object) (clientv3.Op, error) {
	key, _, err := identify(object)
	if err != nil {
		return clientv3.Op{}, err
	}
	return clientv3.OpDelete(key), nil
}

// commitAll sends an operation for each object, in batches of which a few are in flight at once.
func commitAll(ctx context.Context, etcd *clientv3.Client, objects iter.Seq[runtime.Object], opFor operation) error {
	commits, ctx := errgroup.WithContext(ctx)
	commits.SetLimit(writers)
	commit := func(batch []clientv3.Op) {
		commits.Go(func() error {
			_, err := etcd.Txn(ctx).Then(batch...).Commit()
			return err
		})
	}
	var batch []clientv3.Op
	for object := range objects {
		if err := ctx.Err(); err != nil {
			return errors.Join(err, commits.Wait())
		}
		op, err := opFor(object)
		if err != nil {
			return errors.Join(err, commits.Wait())
		}
		batch = append(batch, op)
		if len(batch) == batchSize {
			commit(batch)
			batch = nil
		}
	}
	commit(batch)
	return commits.Wait()
}

// identify returns the key under which the API server stores an object, and the object's kind.
func identify(object runtime.Object) (string, schema.GroupVersionKind, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return nodePrefix + o.Name, corev1.SchemeGroupVersion.WithKind("Node"), nil
	case *corev1.Pod:
		return podPrefix + o.Namespace + "/" + o.Name, corev1.SchemeGroupVersion.WithKind("Pod"), nil
	case *coordinationv1.Lease:
		return leasePrefix + o.Namespace + "/" + o.Name, coordinationv1.SchemeGroupVersion.WithKind("Lease"), nil
	default:
		return "", schema.GroupVersionKind{}, fmt.Errorf("cannot store a %T", object)
	}
}
