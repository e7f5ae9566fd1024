// Package api defines the NodeLifecyclePolicy resource, from which manifests/crd.yaml is
// generated. The comments of its fields are what kubectl explain shows.
//
// +groupName=node-lifecycle-manager.io
// +versionName=v1alpha1
package api

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Resource is where the policies are served.
var Resource = schema.GroupVersionResource{
	Group:    "node-lifecycle-manager.io",
	Version:  "v1alpha1",
	Resource: "nodelifecyclepolicies",
}

// NodeLifecyclePolicy gives the nodes that it selects their own timings, rate and rules.
// A node follows one policy, and nothing is merged between policies.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nlp
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Priority,type=integer,JSONPath=.spec.priority
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=.status.nodes,description="The nodes that follow it."
// +kubebuilder:printcolumn:name=Lost,type=integer,JSONPath=.status.lostNodes,description="The nodes that it selects, but that follow another policy."
// +kubebuilder:printcolumn:name=Workable,type=string,JSONPath=`.status.conditions[?(@.type=="Workable")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Workable")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type NodeLifecyclePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Spec is the policy's settings. A field that is left out comes from the manager's flags.
	Spec Spec `json:"spec"`
	// Status is kept by the leading manager.
	// +optional
	Status Status `json:"status,omitzero"`
}

// NodeLifecyclePolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type NodeLifecyclePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeLifecyclePolicy `json:"items"`
}

// Spec is a policy's settings.
//
// +kubebuilder:validation:XValidation:rule="!has(self.conditions) || self.conditions.all(c, c.action != 'Fence') || has(self.fencing) && self.fencing.mode == 'PowerOff'",message="conditions[].action Fence needs fencing.mode: PowerOff"
// +kubebuilder:validation:XValidation:rule="!has(self.conditions) || self.conditions.all(c, c.action != 'Repair') || has(self.repair)",message="conditions[].action Repair needs repair.steps"
// +kubebuilder:validation:XValidation:rule="has(self.nodeSelector) != (has(self.allNodes) && self.allNodes)",message="needs exactly one of nodeSelector and allNodes: true"
type Spec struct {
	// NodeSelector picks the nodes by their labels, and must not be empty. A kubelet can set most of its own
	// labels, but none that starts with node-restriction.kubernetes.io/.
	NodeSelector *NodeSelector `json:"nodeSelector,omitempty"`
	// AllNodes picks every node. A policy has either this or a nodeSelector.
	AllNodes bool `json:"allNodes,omitempty"`
	// Priority decides between policies that select one node: the highest wins, and then the first name.
	// +kubebuilder:default=0
	Priority int32 `json:"priority,omitempty"`
	// GracePeriod is the silence before a node is marked Unknown, as --node-monitor-grace-period.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be above 0"
	GracePeriod Duration `json:"gracePeriod,omitempty"`
	// StartupGracePeriod is the silence allowed to a new node, as --node-startup-grace-period.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be above 0"
	StartupGracePeriod Duration `json:"startupGracePeriod,omitempty"`
	// PodEvictionTimeout stands in for the 300 s of a pod's two default tolerations, as
	// --pod-eviction-timeout. It is a duration, or Never. A pod's own toleration still wins.
	PodEvictionTimeout Timeout `json:"podEvictionTimeout,omitempty"`
	// EvictionRate is the nodes a second, per zone, that get a NoExecute taint. With it, the
	// policy's nodes queue on their own. A braked zone still slows or stops them.
	// +kubebuilder:validation:Minimum=0
	EvictionRate *float64 `json:"evictionRate,omitempty"`
	// DisruptionBudgetWait is how long a PodDisruptionBudget may delay an eviction, as --disruption-budget-wait.
	DisruptionBudgetWait Duration `json:"disruptionBudgetWait,omitempty"`
	// DegradedAction is None, Report, Taint or Evict, as --degraded-node-action.
	DegradedAction DegradedAction `json:"degradedAction,omitempty"`
	// KeepPodsReady leaves the pods of a silent node in their Services, for a site that may only have lost its uplink.
	KeepPodsReady bool `json:"keepPodsReady,omitempty"`
	// ExcludeDisruption leaves the nodes out of the zones' brakes, as the label
	// node.kubernetes.io/exclude-disruption does, and out of mass silence.
	ExcludeDisruption bool `json:"excludeDisruption,omitempty"`
	// KubeletAnswersHold is the longest that a silent node keeps its pods while its kubelet
	// completes TLS handshakes. With 0, the default, no connection is made to any node.
	KubeletAnswersHold Duration `json:"kubeletAnswersHold,omitempty"`
	// MaxAffected is the most of the policy's nodes that condition rules and repairs may take out of service, and
	// likewise power-offs: a count, or a share that is rounded down to at least 1. The default is 20%.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 1000000 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a count from 1 to 1000000, or a share from 1% to 100%"
	MaxAffected *intstr.IntOrString `json:"maxAffected,omitempty"`
	// Conditions are rules that act on node conditions, such as those of Node Problem Detector.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Conditions []ConditionRule `json:"conditions,omitempty"`
	// Fencing fails a node's pods over as soon as its machine is known to be off.
	Fencing *Fencing `json:"fencing,omitempty"`
	// Repair has broken nodes drained, and then rebooted, remediated or deleted.
	Repair *Repair `json:"repair,omitempty"`
}

// Duration is a length of time as Go spells it, such as 90s or 1h30m. It is kept as
// text, so that one bad value cannot make a whole list unreadable.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) <= duration('87600h')",message="must be a duration from 0 to 10 years, such as 90s or 1h30m"
type Duration string

// Timeout is a Duration, or Never.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self == 'Never' || self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) <= duration('87600h')",message="must be Never, or a duration from 0 to 10 years, such as 90s or 1h30m"
type Timeout string

// Never is the Timeout that does not end.
const Never Timeout = "Never"

// DegradedAction is what is done with a degraded node. Each includes the ones before it.
//
// +kubebuilder:validation:Enum=None;Report;Taint;Evict
type DegradedAction string

// The actions on a degraded node.
const (
	DegradedNone   DegradedAction = "None"
	DegradedReport DegradedAction = "Report"
	DegradedTaint  DegradedAction = "Taint"
	DegradedEvict  DegradedAction = "Evict"
)

// ConditionRule acts on a node condition that lasts.
type ConditionRule struct {
	// Type is the condition's type, such as KernelDeadlock.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:XValidation:rule="self != 'Ready'",message="must not be Ready, which gracePeriod and podEvictionTimeout govern"
	Type string `json:"type"`
	// Status is the one that means trouble. In YAML, quote "True" and "False".
	// +kubebuilder:validation:Enum="True";"False";Unknown
	Status v1.ConditionStatus `json:"status"`
	// For is how long the condition must last, on the manager's own clock. The default is 0.
	// The taint stays until the condition has been healthy for as long, or for 5 minutes if that is less.
	For Duration `json:"for,omitempty"`
	// Action is NoSchedule, which adds the taint node-lifecycle-manager.io/unhealthy. Drain also moves the node's
	// pods, Fence also cuts its power, and Repair also starts a repair.
	Action RuleAction `json:"action"`
}

// RuleAction is what a ConditionRule does.
//
// +kubebuilder:validation:Enum=NoSchedule;Drain;Fence;Repair
// +kubebuilder:validation:MaxLength=16
type RuleAction string

// The actions. All of them taint the node.
const (
	NoSchedule  RuleAction = "NoSchedule"
	Drain       RuleAction = "Drain"
	Fence       RuleAction = "Fence"
	StartRepair RuleAction = "Repair"
)

// Fencing says what may be done with a machine's fence devices.
type Fencing struct {
	// Mode is Observe, which only asks the devices, or PowerOff, which may also switch a machine off.
	// +kubebuilder:default=Observe
	Mode FencingMode `json:"mode,omitempty"`
	// After is a further wait after the grace period before a power-off. The default is 0.
	After Duration `json:"after,omitempty"`
	// MaxAtOnce is the most machines that are being powered off at one time. The default is 1.
	// +kubebuilder:validation:Minimum=1
	MaxAtOnce *int32 `json:"maxAtOnce,omitempty"`
	// PowerOn switches a machine that we powered off on again, once it is empty.
	PowerOn bool `json:"powerOn,omitempty"`
	// MaintenanceGrace is the silence allowed to a node under maintenance, such as a cordoned one,
	// before a power-off. The default is 30m.
	MaintenanceGrace Duration `json:"maintenanceGrace,omitempty"`
	// MaxSilentTogether is the most machines that may fall silent together, with their power on, and
	// still be switched off. More than that points to the network. The default is 2.
	// +kubebuilder:validation:Minimum=1
	MaxSilentTogether *int32 `json:"maxSilentTogether,omitempty"`
	// Watchdog gives failover with no fence device. An armed node that is cut off from everything resets itself.
	Watchdog *Watchdog `json:"watchdog,omitempty"`
	// ControlPlane lets a control-plane or etcd node be switched off or repaired too, if there are at least
	// three, and all the others are Ready.
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// FencingMode is how far fencing may go.
//
// +kubebuilder:validation:Enum=Observe;PowerOff
// +kubebuilder:validation:MaxLength=16
type FencingMode string

// The modes.
const (
	Observe  FencingMode = "Observe"
	PowerOff FencingMode = "PowerOff"
)

// Status is kept by the leader.
type Status struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Nodes counts the nodes that follow the policy.
	// +optional
	Nodes int32 `json:"nodes"`
	// LostNodes counts the nodes that it selects, but that follow another policy.
	// +optional
	LostNodes int32 `json:"lostNodes"`
	// Conditions has Workable, which is False if the policy cannot work as written, and says why.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Workable is the type of the condition that says whether a policy can work as written.
const Workable = "Workable"

// The reasons of that condition. With the first it is True.
const (
	ReasonInForce              = "InForce"
	ReasonInvalid              = "Invalid"
	ReasonGracePeriodTooShort  = "GracePeriodTooShort"
	ReasonTaintEvictionOff     = "TaintEvictionOff"
	ReasonNoFenceDevices       = "NoFenceDevices"
	ReasonOnlyControlPlane     = "OnlyControlPlaneNodes"
	ReasonRepairStepCannotWork = "RepairStepCannotWork"
	ReasonBuiltInController    = "BuiltInController"
)
