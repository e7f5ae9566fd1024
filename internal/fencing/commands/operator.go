// Package commands is the operator's side of fencing: the commands fence, drill and repair. Each writes an
// order for the leader, and follows what the leader makes of it.
package commands

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const pollPeriod = 250 * time.Millisecond

// Operator acts with the rights of whoever runs the command.
type Operator struct {
	*status.Reader
	// Say and Warn each take one line, which is not escaped.
	Say, Warn func(line string)
}

// sighting is a node and its Lease, which may be nil.
type sighting struct {
	node  *kube.Node
	lease *kube.Lease
}

func (o *Operator) look(ctx context.Context, name string) (sighting, error) {
	node, err := o.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return sighting{}, fmt.Errorf("reading the node: %w", err)
	}
	seen := sighting{node: kube.TrimNode(node)}
	lease, err := o.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		seen.lease = kube.TrimLease(lease)
	} else if !apierrors.IsNotFound(err) {
		return sighting{}, withRemedy("reading the node's Lease", err)
	}
	return seen, nil
}

// readLeader returns the leader's report. Only a leader carries an order out, so without one it fails.
func (o *Operator) readLeader(ctx context.Context) (*status.Report, error) {
	report, err := o.Read(ctx)
	if err == nil && !report.Leading {
		return nil, errors.New("nothing is done: no manager is leading")
	}
	return report, err
}

func (o *Operator) newOrder(caller string, node *kube.Node) records.Order {
	return records.Order{ID: uuid.NewString(), NodeUID: node.UID, By: caller, At: o.Clock.Now().UTC().Truncate(time.Second)}
}

// editOrders changes the record of orders, and tries again if somebody else changes it meanwhile.
func (o *Operator) editOrders(ctx context.Context, edit func(records.Orders)) error {
	configMaps := o.Client.CoreV1().ConfigMaps(o.Home.Namespace)
	// Operators run these commands for a whole rack at once.
	patience := wait.Backoff{Steps: 50, Duration: 50 * time.Millisecond, Jitter: 2}
	err := retry.RetryOnConflict(patience, func() error {
		// An empty apply creates the record if it is missing, so that the write below always has a version to guard it.
		empty := applyv1.ConfigMap(o.Home.OrdersName(), o.Home.Namespace)
		stored, err := configMaps.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: records.FieldManager + "-create"})
		if err != nil {
			return err
		}
		// A record that is malformed orders nothing, and is replaced.
		old, _ := records.ReadOrders(stored)
		orders := withoutOldOrders(old, o.Clock.Now())
		edit(orders)
		record, err := orders.Record(o.Home)
		if err != nil {
			return err
		}
		record.WithResourceVersion(stored.ResourceVersion)
		_, err = configMaps.Apply(ctx, record, metav1.ApplyOptions{FieldManager: records.FieldManager, Force: true})
		return err
	})
	if err != nil {
		return withRemedy("writing the order", err)
	}
	return nil
}

// withdraw takes an order back, so that it cannot start anything after its command has ended.
func (o *Operator) withdraw(ctx context.Context, name, id string) {
	err := o.editOrders(ctx, func(orders records.Orders) {
		if orders.Drills[name].ID == id {
			delete(orders.Drills, name)
		}
		if orders.Repairs[name].ID == id {
			delete(orders.Repairs, name)
		}
	})
	if err != nil {
		o.Warn("the order could not be withdrawn, and lapses within five minutes: " + err.Error())
	}
}

// withoutOldOrders drops the orders that a leader has long since copied into its own record, or never will.
func withoutOldOrders(orders records.Orders, now time.Time) records.Orders {
	return records.Orders{
		Confirmations: recent(orders.Confirmations, now),
		Drills:        recent(orders.Drills, now),
		Repairs:       recent(orders.Repairs, now),
	}
}

func recent[T interface{ Age(time.Time) time.Duration }](orders map[string]T, now time.Time) map[string]T {
	const lifetime = time.Hour
	kept := map[string]T{}
	for name, order := range orders {
		if order.Age(now) < lifetime {
			kept[name] = order
		}
	}
	return kept
}

// readNodeRecord returns what the leader has recorded of a node.
func (o *Operator) readNodeRecord(ctx context.Context, name string) (records.FencedNode, error) {
	record, err := o.readFencingRecord(ctx)
	if err != nil {
		return records.FencedNode{}, err
	}
	return record.Nodes[name], nil
}

func (o *Operator) readFencingRecord(ctx context.Context) (*records.Fencing, error) {
	record, err := ReadRecord(ctx, o.Client, o.Home)
	if err != nil {
		return nil, withRemedy("reading the fencing record", err)
	}
	return record, nil
}

// ReadRecord returns the fencing record, which is empty if no leader has written one.
func ReadRecord(ctx context.Context, client kubernetes.Interface, home records.Home) (*records.Fencing, error) {
	configMap, err := client.CoreV1().ConfigMaps(home.Namespace).Get(ctx, home.FencingName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &records.Fencing{}, nil
	}
	if err != nil {
		return nil, err
	}
	return records.ReadFencing(configMap)
}

func withRemedy(doing string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w; apply manifests/rbac.yaml and rbac-fencing.yaml, and bind the roles "+
			"node-lifecycle-manager:operator and node-lifecycle-manager:fencing-operator", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
