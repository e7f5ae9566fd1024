package records

import (
	"encoding/json"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const ordersKey = "orders.json"

// OrdersName is the name of the record of operators' orders to fencing.
func (h Home) OrdersName() string { return h.Name + "-fencing-orders" }

// Orders is what operators ask of fencing, by node name. The commands write it, and the leader
// only reads it. The leader answers in the Fencing record.
type Orders struct {
	Confirmations map[string]Confirmation `json:"confirmations,omitempty"`
	Drills        map[string]DrillOrder   `json:"drills,omitempty"`
	Repairs       map[string]RepairOrder  `json:"repairs,omitempty"`
}

// Order is what every order has.
type Order struct {
	ID      string    `json:"id"`
	NodeUID types.UID `json:"nodeUID"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at"`
}

// Age returns how long ago the order was given.
func (o Order) Age(now time.Time) time.Duration { return now.Sub(o.At) }

// Confirmation is an operator's confirmation that a machine is off. It names the node's last
// heartbeats, so that any leader can tell when another has come.
type Confirmation struct {
	Order
	LeaseRenewTime    time.Time `json:"leaseRenewTime,omitzero"`
	LastHeartbeatTime time.Time `json:"lastHeartbeatTime,omitzero"`
	// Reason is the operator's, for the event and the history.
	Reason string `json:"reason,omitempty"`
	// Force overrides a device that says On, and a kubelet that answers.
	Force bool `json:"force,omitempty"`
}

// Stands reports whether the confirmation is about this Node, and no heartbeat has followed it. The lease may be nil.
func (c Confirmation) Stands(node *kube.Node, lease *kube.Lease) bool {
	if c.ID == "" || c.NodeUID != node.UID || !c.LastHeartbeatTime.Equal(node.Heartbeat) {
		return false
	}
	return lease == nil || c.LeaseRenewTime.Equal(lease.Renewed)
}

// DrillOrder asks for a drill. It is addressed to one leader and one boot, so that it cannot
// switch a machine off long after its author has gone.
type DrillOrder struct {
	Order
	Leader string `json:"leader"`
	BootID string `json:"bootID"`
}

// Record returns the ConfigMap that holds o.
func (o Orders) Record(home Home) (*applyv1.ConfigMapApplyConfiguration, error) {
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	data := map[string]string{"version": formatVersion, ordersKey: string(text)}
	return applyv1.ConfigMap(home.OrdersName(), home.Namespace).WithData(data), nil
}

// ReadOrders decodes a record of orders.
func ReadOrders(record *v1.ConfigMap) (Orders, error) {
	var orders Orders
	if err := json.Unmarshal([]byte(record.Data[ordersKey]), &orders); err != nil {
		return Orders{}, fmt.Errorf("ConfigMap %s/%s is malformed, and orders nothing: %w",
			record.Namespace, record.Name, err)
	}
	return orders, nil
}
