// Package api defines the NodeLifecyclePolicy resource, from which manifests/crd.yaml is generated.
package api

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Resource is where the policies are served.
var Resource = schema.GroupVersionResource{Group: "node-lifecycle-manager.io", Version: "v1alpha1", Resource: "nodelifecyclepolicies"}

// NodeLifecyclePolicy gives the nodes that it selects their own timings, rate and rules.
type NodeLifecyclePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// NodeLifecyclePolicyList is a list of policies.
type NodeLifecyclePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeLifecyclePolicy `json:"items"`
}

// Spec is a policy's settings. A field that is left out comes from the manager's flags.
type Spec struct {
	NodeSelector         metav1.LabelSelector `json:"nodeSelector"`
	Priority             int32                `json:"priority,omitempty"`
	GracePeriod          Duration             `json:"gracePeriod,omitempty"`
	StartupGracePeriod   Duration             `json:"startupGracePeriod,omitempty"`
	PodEvictionTimeout   Timeout              `json:"podEvictionTimeout,omitempty"`
	EvictionRate         *float64             `json:"evictionRate,omitempty"`
	DisruptionBudgetWait Duration             `json:"disruptionBudgetWait,omitempty"`
	DegradedAction       DegradedAction       `json:"degradedAction,omitempty"`
	KeepPodsReady        bool                 `json:"keepPodsReady,omitempty"`
	ExcludeDisruption    bool                 `json:"excludeDisruption,omitempty"`
	KubeletAnswersHold   Duration             `json:"kubeletAnswersHold,omitempty"`
	MaxAffected          *intstr.IntOrString  `json:"maxAffected,omitempty"`
	Conditions           []ConditionRule      `json:"conditions,omitempty"`
	Fencing              *Fencing             `json:"fencing,omitempty"`
}

// Duration is a length of time as Go spells it, such as 90s or 1h30m. It is kept as
// text, so that one bad value cannot make a whole list unreadable.
type Duration string

// Timeout is a Duration, or Never.
type Timeout string

// Never is the Timeout that does not end.
const Never Timeout = "Never"

// DegradedAction is None, Report, Taint or Evict.
type DegradedAction string

// ConditionRule acts on a node condition that lasts.
type ConditionRule struct {
	Type   v1.NodeConditionType `json:"type"`
	Status v1.ConditionStatus   `json:"status"`
	For    Duration             `json:"for,omitempty"`
	Action RuleAction           `json:"action"`
}

// RuleAction is what a ConditionRule does.
type RuleAction string

// The actions. All of them taint the node.
const (
	NoSchedule RuleAction = "NoSchedule"
	Drain      RuleAction = "Drain"
	Fence      RuleAction = "Fence"
)

// Fencing is accepted, but not acted on.
type Fencing struct {
	Mode      string   `json:"mode"`
	After     Duration `json:"after,omitempty"`
	MaxAtOnce *int32   `json:"maxAtOnce,omitempty"`
	PowerOn   bool     `json:"powerOn,omitempty"`
}

// Status is kept by the leader.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Nodes              int32              `json:"nodes"`
	LostNodes          int32              `json:"lostNodes"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// Workable is the type of the condition that says whether a policy can work as written.
const Workable = "Workable"

// The reasons of that condition. With the first it is True.
const (
	ReasonInForce             = "InForce"
	ReasonInvalid             = "Invalid"
	ReasonGracePeriodTooShort = "GracePeriodTooShort"
	ReasonTaintEvictionOff    = "TaintEvictionOff"
	ReasonFencingUnsupported  = "FencingUnsupported"
)
