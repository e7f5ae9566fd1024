// Package storage reads and writes a test cluster's etcd directly, in the API
// server's own encoding. That loads a large cluster in seconds, and shows every
// accepted write in one order, even while the API server restarts.
package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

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

// Store is a connection to a cluster's etcd.
type Store struct{ client *clientv3.Client }

// Open connects to the etcd at url.
func Open(url string) (*Store, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, DialTimeout: time.Minute})
	if err != nil {
		return nil, fmt.Errorf("connect to etcd at %s: %w", url, err)
	}
	return &Store{client}, nil
}

// Close ends the connection.
func (s *Store) Close() error { return s.client.Close() }

// Load writes Nodes, Pods and Leases. Nothing defaults or validates them, so
// each needs a UID and a creation time.
func (s *Store) Load(ctx context.Context, objects iter.Seq[runtime.Object]) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	commit := func(batch []clientv3.Op) {
		group.Go(func() error {
			_, err := s.client.Txn(ctx).Then(batch...).Commit()
			return err
		})
	}
	var batch []clientv3.Op
	for object := range objects {
		put, err := encode(object)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err(), group.Wait())
		}
		if batch = append(batch, put); len(batch) == batchSize {
			commit(batch)
			batch = nil
		}
	}
	commit(batch)
	return group.Wait()
}

func encode(object runtime.Object) (clientv3.Op, error) {
	var key string
	switch o := object.(type) {
	case *corev1.Node:
		key, o.APIVersion, o.Kind = nodePrefix+o.Name, "v1", "Node"
	case *corev1.Pod:
		key, o.APIVersion, o.Kind = podPrefix+o.Namespace+"/"+o.Name, "v1", "Pod"
	case *coordinationv1.Lease:
		key, o.APIVersion, o.Kind = leasePrefix+o.Namespace+"/"+o.Name, "coordination.k8s.io/v1", "Lease"
	default:
		return clientv3.Op{}, fmt.Errorf("cannot store a %T", object)
	}
	value, err := runtime.Encode(serializer, object)
	if err != nil {
		return clientv3.Op{}, fmt.Errorf("encode %s: %w", key, err)
	}
	return clientv3.OpPut(key, string(value)), nil
}
