package promises

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

// The names in kube-system, and the status record's key.
const (
	LeaseName  = "node-lifecycle-manager"
	PauseName  = LeaseName + "-pause"
	StatusName = LeaseName + "-status"
	StatusKey  = "status.json.gz"
)

// Stored is what a manager keeps in a cluster.
type Stored struct {
	Lease  coordinationv1.LeaseSpec `json:"lease"`
	Pause  Record                   `json:"pause"`
	Status Record                   `json:"status"`
	Nodes  map[string]Node          `json:"nodes"`
}

// Record is a ConfigMap, with the JSON of its binary data unpacked for people to read.
type Record struct {
	Data       map[string]string         `json:"data"`
	BinaryData map[string]map[string]any `json:"binaryData,omitempty"`
}

// Node is those parts of a Node that a manager writes.
type Node struct {
	Labels      map[string]string      `json:"labels,omitempty"`
	Annotations map[string]string      `json:"annotations,omitempty"`
	Taints      []corev1.Taint         `json:"taints,omitempty"`
	Conditions  []corev1.NodeCondition `json:"conditions"`
}

// Capture reads what is stored now.
func Capture(ctx context.Context, client kubernetes.Interface) (Stored, error) {
	lease, leaseErr := client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, LeaseName, metav1.GetOptions{})
	pause, pauseErr := captureRecord(ctx, client, PauseName)
	status, statusErr := captureRecord(ctx, client, StatusName)
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(leaseErr, pauseErr, statusErr, nodesErr); err != nil {
		return Stored{}, err
	}
	stored := Stored{Lease: lease.Spec, Pause: pause, Status: status, Nodes: map[string]Node{}}
	for _, node := range nodes.Items {
		// Pressure conditions are many, and say no more than Ready does.
		conditions := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return strings.HasSuffix(string(c.Type), "Pressure") })
		stored.Nodes[node.Name] = Node{node.Labels, node.Annotations, node.Spec.Taints, conditions}
	}
	return stored, nil
}

func captureRecord(ctx context.Context, client kubernetes.Interface, name string) (Record, error) {
	configMap, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Record{}, err
	}
	record := Record{Data: configMap.Data, BinaryData: map[string]map[string]any{}}
	for key, packed := range configMap.BinaryData {
		var content map[string]any
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		if err == nil {
			err = json.NewDecoder(unpacker).Decode(&content)
		}
		if err != nil {
			return Record{}, fmt.Errorf("%s of %s: %w", key, name, err)
		}
		record.BinaryData[key] = content
	}
	return record, nil
}

// ParseStored reads a recorded Stored, and moves all its times so that the Lease was renewed just now.
func ParseStored(text []byte, now time.Time) (Stored, error) {
	var recorded, moved Stored
	if err := yaml.UnmarshalStrict(text, &recorded); err != nil {
		return Stored{}, err
	}
	// Whole seconds leave each time's own precision as it is.
	shift := now.Sub(recorded.Lease.RenewTime.Time).Truncate(time.Second)
	text = timestamp.ReplaceAllFunc(text, func(old []byte) []byte {
		const seconds = "2006-01-02T15:04:05"
		at, _ := time.Parse(seconds, string(old[:len(seconds)])) // The pattern has checked it.
		return append(at.Add(shift).AppendFormat(nil, seconds), old[len(seconds):]...)
	})
	return moved, yaml.UnmarshalStrict(text, &moved)
}

// Restore writes s into an empty cluster.
func (s Stored) Restore(ctx context.Context, client kubernetes.Interface) error {
	err := errors.Join(s.Pause.restore(ctx, client, PauseName), s.Status.restore(ctx, client, StatusName))
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		err = errors.Join(err, s.Nodes[name].restore(ctx, client, name))
	}
	_, leaseErr := client.CoordinationV1().Leases(metav1.NamespaceSystem).
		Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LeaseName}, Spec: s.Lease}, metav1.CreateOptions{})
	return errors.Join(err, leaseErr)
}

func (n Node) restore(ctx context.Context, client kubernetes.Interface, name string) error {
	node, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: n.Labels, Annotations: n.Annotations},
		Status:     corev1.NodeStatus{Conditions: n.Conditions},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// A second write, because admission adds a taint to a new node.
	node.Spec.Taints = n.Taints
	_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func (r Record) restore(ctx context.Context, client kubernetes.Interface, name string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: r.Data, BinaryData: map[string][]byte{}}
	for key, content := range r.BinaryData {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		if err := errors.Join(json.NewEncoder(packer).Encode(content), packer.Close()); err != nil {
			return err
		}
		configMap.BinaryData[key] = packed.Bytes()
	}
	_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, configMap, metav1.CreateOptions{})
	return err
}
