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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// The names in kube-system, and the keys of the packed records.
const (
	LeaseName  = "node-lifecycle-manager"
	StatusName = LeaseName + "-status"
	StatusKey  = "status.json.gz"
	HistoryKey = "history.json.gz"
)

// Stored is what a manager keeps in a cluster. Format version 1 has no scoped pauses, history or policies.
type Stored struct {
	Lease        coordinationv1.LeaseSpec `json:"lease"`
	Pause        Record                   `json:"pause,omitzero"`
	ScopedPauses Record                   `json:"scopedPauses,omitzero"`
	Status       Record                   `json:"status"`
	History      Record                   `json:"history,omitzero"`
	Nodes        map[string]Node          `json:"nodes"`
	Policies     map[string]Policy        `json:"policies,omitempty"`
}

// records returns the ConfigMaps by their names.
func (s *Stored) records() map[string]*Record {
	return map[string]*Record{
		LeaseName + "-pause":         &s.Pause,
		LeaseName + "-scoped-pauses": &s.ScopedPauses,
		StatusName:                   &s.Status,
		LeaseName + "-history":       &s.History,
	}
}

// Policy is a NodeLifecyclePolicy, untyped so that the checkout's types cannot hide a field.
type Policy struct {
	Spec   map[string]any `json:"spec"`
	Status map[string]any `json:"status"`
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
func Capture(ctx context.Context, cp *controlplane.ControlPlane) (Stored, error) {
	lease, err := cp.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, LeaseName, metav1.GetOptions{})
	if err != nil {
		return Stored{}, err
	}
	stored := Stored{Lease: lease.Spec}
	for name, record := range stored.records() {
		if err := record.capture(ctx, cp.Client, name); err != nil {
			return Stored{}, err
		}
	}
	stored.Nodes, err = captureNodes(ctx, cp.Client)
	if err != nil {
		return Stored{}, err
	}
	stored.Policies, err = capturePolicies(ctx, cp)
	return stored, err
}

// capture leaves the record empty if there is no such ConfigMap.
func (r *Record) capture(ctx context.Context, client kubernetes.Interface, name string) error {
	configMap, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	r.Data = configMap.Data
	r.BinaryData = map[string]map[string]any{}
	for key, packed := range configMap.BinaryData {
		r.BinaryData[key], err = unpack(packed)
		if err != nil {
			return fmt.Errorf("%s of %s: %w", key, name, err)
		}
	}
	return nil
}

func unpack(packed []byte) (map[string]any, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var content map[string]any
	err = json.NewDecoder(unpacker).Decode(&content)
	return content, err
}

func captureNodes(ctx context.Context, client kubernetes.Interface) (map[string]Node, error) {
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	// Pressure conditions are many, and say no more than Ready does.
	isPressure := func(c corev1.NodeCondition) bool { return strings.HasSuffix(string(c.Type), "Pressure") }
	nodes := map[string]Node{}
	for _, node := range list.Items {
		nodes[node.Name] = Node{
			Labels:      node.Labels,
			Annotations: node.Annotations,
			Taints:      node.Spec.Taints,
			Conditions:  slices.DeleteFunc(node.Status.Conditions, isPressure),
		}
	}
	return nodes, nil
}

func policiesOf(cp *controlplane.ControlPlane) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(cp.Config).Resource(harness.Policies)
}

func capturePolicies(ctx context.Context, cp *controlplane.ControlPlane) (map[string]Policy, error) {
	policies := map[string]Policy{}
	list, err := policiesOf(cp).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return policies, nil
	}
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		var policy Policy
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &policy); err != nil {
			return nil, err
		}
		policies[item.GetName()] = policy
	}
	return policies, nil
}

// ParseStored reads a recorded Stored, and moves all its times so that the Lease was renewed just now.
func ParseStored(text []byte, now time.Time) (Stored, error) {
	var recorded Stored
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
	var moved Stored
	err := yaml.UnmarshalStrict(text, &moved)
	return moved, err
}

// Restore writes s into an empty cluster, which needs the release's CRD if s has policies.
func (s Stored) Restore(ctx context.Context, cp *controlplane.ControlPlane) error {
	var errs []error
	for name, record := range s.records() {
		errs = append(errs, record.restore(ctx, cp.Client, name))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		errs = append(errs, s.Nodes[name].restore(ctx, cp.Client, name))
	}
	for name, policy := range s.Policies {
		errs = append(errs, policy.restore(ctx, policiesOf(cp), name))
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LeaseName}, Spec: s.Lease}
	_, err := cp.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(ctx, lease, metav1.CreateOptions{})
	return errors.Join(append(errs, err)...)
}

func (p Policy) restore(ctx context.Context, policies dynamic.ResourceInterface, name string) error {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": p.Spec}}
	object.SetGroupVersionKind(harness.Policies.GroupVersion().WithKind("NodeLifecyclePolicy"))
	object.SetName(name)
	created, err := policies.Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	created.Object["status"] = p.Status
	_, err = policies.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	return err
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

func (r *Record) restore(ctx context.Context, client kubernetes.Interface, name string) error {
	if len(r.Data)+len(r.BinaryData) == 0 {
		return nil
	}
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       r.Data,
		BinaryData: map[string][]byte{},
	}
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
