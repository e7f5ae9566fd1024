package api

// Repair says how a broken node is brought back: it is tainted and drained, and then the steps are
// tried in turn until it is healthy.
//
// +kubebuilder:validation:XValidation:rule="!self.steps.exists(s, s.action == 'DeleteNode') || self.steps.exists_one(s, s.action == 'DeleteNode') && self.steps[size(self.steps) - 1].action == 'DeleteNode'",message="steps: DeleteNode must be the last step"
type Repair struct {
	// NotReadyFor also repairs a node that has not been Ready for this long.
	// Without it, only condition rules and the repair command start a repair.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be above 0"
	NotReadyFor Duration `json:"notReadyFor,omitempty"`
	// DrainTimeout is how long the pods get to leave. After that the repair gives up, because it never
	// overrides a PodDisruptionBudget. The default is 1h.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be above 0"
	DrainTimeout Duration `json:"drainTimeout,omitempty"`
	// HealthyFor is how long the node must be healthy before it returns to service. The default is 5m.
	HealthyFor Duration `json:"healthyFor,omitempty"`
	// Steps are the cures, from the mildest up.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5
	// +listType=atomic
	Steps []RepairStep `json:"steps"`
}

// RepairStep is one attempt to cure a node.
//
// +kubebuilder:validation:XValidation:rule="has(self.template) == (self.action == 'Remediate')",message="template: the action Remediate needs one, and no other action takes one"
type RepairStep struct {
	// Action is Reboot, by the node's fence devices or watchdog; Remediate, which hands the node to a medik8s
	// remediator; or DeleteNode, which must be the last step.
	Action RepairAction `json:"action"`
	// Timeout is how long the node gets to be healthy, before the next step is taken. The default is 20m.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be above 0"
	Timeout Duration `json:"timeout,omitempty"`
	// Template is the apiVersion, kind, namespace and name of the remediator's template, for Remediate.
	// +optional
	Template RemediationTemplate `json:"template,omitzero"`
}

// RepairAction is what a RepairStep does.
//
// +kubebuilder:validation:Enum=Reboot;Remediate;DeleteNode
// +kubebuilder:validation:MaxLength=16
type RepairAction string

// The actions.
const (
	Reboot     RepairAction = "Reboot"
	Remediate  RepairAction = "Remediate"
	DeleteNode RepairAction = "DeleteNode"
)

// RemediationTemplate names the object from which a remediator's order is made.
type RemediationTemplate struct {
	// APIVersion is the template's group and version, such as self-node-remediation.medik8s.io/v1alpha1.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[a-z0-9]+$`
	APIVersion string `json:"apiVersion"`
	// Kind ends in Template. The object that we create has this kind less that word.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*Template$`
	Kind string `json:"kind"`
	// Namespace is that of the template, and of the object that we create.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// Name is the template's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}
