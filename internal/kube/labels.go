package kube

import (
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels is a set of labels that is as small as a pointer, and can be
// compared with ==. Objects with equal labels share one copy. The zero value is no labels.
type Labels struct{ text unique.Handle[string] }

// ShareLabels returns the Labels for a set. The API server must have
// validated the set, since that is what keeps commas and equals signs out of it.
func ShareLabels(set labels.Set) Labels {
	if len(set) == 0 {
		return Labels{}
	}
	return Labels{text: unique.Make(set.String())}
}

// Set returns a copy that selectors can match.
func (l Labels) Set() labels.Set {
	if l == (Labels{}) {
		return nil
	}
	// labels.ConvertSelectorToLabelsMap would validate them again, which costs ten times as much.
	set := labels.Set{}
	for label := range strings.SplitSeq(l.text.Value(), ",") {
		key, value, _ := strings.Cut(label, "=")
		set[key] = value
	}
	return set
}
