package api

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// mostRequirements is the schema's limit for matchLabels, and for matchExpressions.
const mostRequirements = 256

// NodeSelector is Kubernetes' label selector, with a schema that checks keys and values.
// It must not be empty, because the API server prunes a misspelt selector to an empty one.
//
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions) && size(self.matchExpressions) > 0",message="needs matchLabels or matchExpressions; for every node, use allNodes: true instead"
type NodeSelector struct {
	// MatchLabels are labels that a node must have, each with that value.
	// +kubebuilder:validation:MaxProperties=256
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !key.matches('^[^/]{254}'))",message="each key must be a label key, such as pool or example.com/pool"
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`
	// MatchExpressions are requirements that a node must all meet.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement relates a node's label to some values.
//
// +kubebuilder:validation:XValidation:rule="has(self.values) && size(self.values) > 0 ? self.operator == 'In' || self.operator == 'NotIn' : self.operator == 'Exists' || self.operator == 'DoesNotExist'",message="operator must be In or NotIn with values, or Exists or DoesNotExist without"
type LabelRequirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !self.matches('^[^/]{254}')",message="must be a label key, such as pool or example.com/pool"
	Key string `json:"key"`
	// Operator is In, NotIn, Exists or DoesNotExist.
	Operator metav1.LabelSelectorOperator `json:"operator"`
	// Values are those of In and NotIn.
	// +listType=atomic
	Values []LabelValue `json:"values,omitempty"`
}

// LabelValue is the value of a label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// SelectLabel returns the selector for the nodes with one label.
func SelectLabel(key, value string) *NodeSelector {
	return &NodeSelector{MatchLabels: map[string]LabelValue{key: LabelValue(value)}}
}

// Selector returns the selector for the policy's nodes, or why the policy does not say which those are.
func (s *Spec) Selector() (labels.Selector, error) {
	hasSelector := s.NodeSelector != nil
	if hasSelector == s.AllNodes {
		return nil, errors.New("spec needs exactly one of nodeSelector and allNodes: true")
	}
	if s.AllNodes {
		return labels.Everything(), nil
	}
	return s.NodeSelector.parse()
}

// Selection describes the policy's nodes for people.
func (s *Spec) Selection() string {
	selector, err := s.Selector()
	if err != nil {
		return "<invalid>"
	}
	if s.AllNodes {
		return "<all>"
	}
	return selector.String()
}

func (s *NodeSelector) parse() (labels.Selector, error) {
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return nil, errors.New("nodeSelector has no matchLabels or matchExpressions; " +
			"if every node is meant, apply manifests/crd.yaml and replace nodeSelector with allNodes: true")
	}
	if max(len(s.MatchLabels), len(s.MatchExpressions)) > mostRequirements {
		return nil, fmt.Errorf("nodeSelector has over %d matchLabels or matchExpressions", mostRequirements)
	}
	var requirements []labels.Requirement
	// The keys are sorted, so that a selector with two mistakes always gives the same error.
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		requirement, err := labels.NewRequirement(key, selection.Equals, []string{string(s.MatchLabels[key])})
		if err != nil {
			return nil, fmt.Errorf("nodeSelector.matchLabels: %w", err)
		}
		requirements = append(requirements, *requirement)
	}
	for i, expression := range s.MatchExpressions {
		requirement, err := expression.parse()
		if err != nil {
			return nil, fmt.Errorf("nodeSelector.matchExpressions[%d]: %w", i, err)
		}
		requirements = append(requirements, *requirement)
	}
	return labels.NewSelector().Add(requirements...), nil
}

var operators = map[metav1.LabelSelectorOperator]selection.Operator{
	metav1.LabelSelectorOpIn:           selection.In,
	metav1.LabelSelectorOpNotIn:        selection.NotIn,
	metav1.LabelSelectorOpExists:       selection.Exists,
	metav1.LabelSelectorOpDoesNotExist: selection.DoesNotExist,
}

func (r LabelRequirement) parse() (*labels.Requirement, error) {
	operator, known := operators[r.Operator]
	if !known {
		return nil, errors.New("operator must be In, NotIn, Exists or DoesNotExist")
	}
	var values []string
	for _, value := range r.Values {
		// One bad value is enough to report. An error that lists thousands takes long to build.
		if _, err := labels.NewRequirement(r.Key, selection.Equals, []string{string(value)}); err != nil {
			return nil, err
		}
		values = append(values, string(value))
	}
	return labels.NewRequirement(r.Key, operator, values)
}
