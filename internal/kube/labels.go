package kube

import (
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels is a set of labels in one word: objects with equal ones share them. The zero value is none.
type Labels struct{ text unique.Handle[string] }

// ShareLabels takes labels that the API server has validated.
func ShareLabels(set labels.Set) Labels {
	if len(set) == 0 {
		return Labels{}
	}
	return Labels{unique.Make(set.String())}
}

// Set returns a copy that selectors can match.
func (l Labels) Set() labels.Set {
	if l == (Labels{}) {
		return nil
	}
	// Not ConvertSelectorToLabelsMap, whose validation costs ten times as much.
	set := labels.Set{}
	for label := range strings.SplitSeq(l.text.Value(), ",") {
		key, value, _ := strings.Cut(label, "=")
		set[key] = value
	}
	return set
}
