package kube

import (
	"bytes"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file reads from an object's managedFields who made a change. We write the same conditions and taints as the
// built-in controllers, so nothing else tells their work from ours. Only objects in trouble are looked at.

// builtInFieldManagers are the programs that have the built-in controllers. k3s and MicroK8s link them in.
var builtInFieldManagers = []string{"kube-controller-manager", "k3s", "kubelite"}

// FieldManager is the name under which we write.
const FieldManager = "node-lifecycle-manager"

// Author says who wrote a field last.
type Author uint8

const (
	// ByUs also stands for an object that does not say.
	ByUs Author = iota
	// ByBuiltIn is kube-controller-manager.
	ByBuiltIn
	// ByOther is any other client.
	ByOther
)

func authorNamed(fieldManager string) Author {
	if fieldManager == FieldManager {
		return ByUs
	}
	if slices.Contains(builtInFieldManagers, fieldManager) {
		return ByBuiltIn
	}
	return ByOther
}

// ownedFields is the part of a managedFields entry that matters here.
type ownedFields struct {
	Spec struct {
		Taints *struct{} `json:"f:taints"`
	} `json:"f:spec"`
	Status struct {
		Conditions map[string]struct {
			Reason *struct{} `json:"f:reason"`
		} `json:"f:conditions"`
	} `json:"f:status"`
}

// authorOf returns the owner of a field. Only the entries that mention a word are decoded.
func authorOf(meta *metav1.ObjectMeta, word string, owns func(*ownedFields) bool) Author {
	for _, entry := range meta.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}
		raw := entry.FieldsV1.GetRawBytes()
		if !bytes.Contains(raw, []byte(word)) {
			continue
		}
		var fields ownedFields
		err := json.Unmarshal(raw, &fields)
		if err == nil && owns(&fields) {
			return authorNamed(entry.Manager)
		}
	}
	return ByUs
}

// conditionAuthor returns who gave a condition its reason.
func conditionAuthor(meta *metav1.ObjectMeta, conditionType string) Author {
	key := `k:{"type":"` + conditionType + `"}`
	return authorOf(meta, conditionType, func(fields *ownedFields) bool {
		return fields.Status.Conditions[key].Reason != nil
	})
}

// IsDownTaint reports whether a controller has added a taint for a node that is not Ready or unreachable.
// The not-ready taint that admission gives a new node has no time.
func IsDownTaint(t v1.Taint) bool {
	return (t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable) && t.TimeAdded != nil
}

// nodeAuthors returns who marked a node Unknown, and who last wrote the taints of a node that is down.
func nodeAuthors(full *v1.Node, ready v1.ConditionStatus) (marked, tainted Author) {
	if ready == v1.ConditionUnknown {
		marked = conditionAuthor(&full.ObjectMeta, string(v1.NodeReady))
	}
	if slices.ContainsFunc(full.Spec.Taints, IsDownTaint) {
		ownsTaints := func(fields *ownedFields) bool { return fields.Spec.Taints != nil }
		tainted = authorOf(&full.ObjectMeta, "f:taints", ownsTaints)
	}
	return marked, tainted
}

// evictedByBuiltIn reports whether the built-in taint eviction gave a pod its DisruptionTarget condition.
func evictedByBuiltIn(full *v1.Pod) bool {
	return conditionAuthor(&full.ObjectMeta, string(v1.DisruptionTarget)) == ByBuiltIn
}
