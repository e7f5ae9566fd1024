// Package leases keeps the agents' records in the API server, as Leases.
//
// It speaks JSON through client-go's REST client alone. The typed clients would double the agent's memory.
package leases

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// Namespace has the records, and nothing else, so that the right to write them reaches no other Lease.
const Namespace = "node-lifecycle-watchdog"

const (
	stateAnnotation      = "node-lifecycle-manager.io/agent"
	assignmentAnnotation = "node-lifecycle-manager.io/assignment"
	revocationAnnotation = "node-lifecycle-manager.io/revocation"
	dismissedAnnotation  = "node-lifecycle-manager.io/dismissed"
	// revokedLabel lets the manager list the revoked records alone.
	revokedLabel = "node-lifecycle-manager.io/revoked"
	// readerPrefix and a reader's ID make the label by which that agent's watch selects a record.
	readerPrefix = "reader.node-lifecycle-manager.io/"
)

// lease is all that we read of one.
type lease struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
}

// record decodes a Lease. A part that is malformed counts as empty, which arms nothing and proves nothing.
func (l lease) record() watchdog.Record {
	meta := l.Metadata
	record := watchdog.Record{Node: meta.Name, UID: string(meta.UID), Dismissed: meta.Annotations[dismissedAnnotation]}
	record.Version, _ = strconv.ParseUint(meta.ResourceVersion, 10, 64)
	record.State = decode[watchdog.State](meta.Annotations[stateAnnotation])
	record.Assignment = decode[watchdog.Assignment](meta.Annotations[assignmentAnnotation])
	record.Revocation = decode[watchdog.Revocation](meta.Annotations[revocationAnnotation])
	// Each witness reads the record and reports on it, so a long list would set the whole cluster writing.
	if len(record.State.Witnesses) > watchdog.MostWitnesses {
		record.State = watchdog.State{}
	}
	if len(record.Assignment.Witnesses) > watchdog.MostWitnesses {
		record.Assignment = watchdog.Assignment{}
	}
	for label := range meta.Labels {
		if reader, is := strings.CutPrefix(label, readerPrefix); is {
			record.Readers = append(record.Readers, reader)
		}
	}
	slices.Sort(record.Readers)
	return record
}

type part interface {
	watchdog.State | watchdog.Assignment | watchdog.Revocation
}

func decode[T part](text string) T {
	var value, empty T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return empty
	}
	return value
}

func encode[T part](value T) *string {
	text, _ := json.Marshal(value) // No part has a field that could fail.
	return new(string(text))
}

// change is a merge patch of a Lease, or a new one. A nil value takes its key away.
type change struct {
	Metadata changedMetadata `json:"metadata"`
}

type changedMetadata struct {
	Name string `json:"name"`
	// UID and ResourceVersion are preconditions.
	UID             string                  `json:"uid,omitempty"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Labels          map[string]*string      `json:"labels"`
	Annotations     map[string]*string      `json:"annotations"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// changeOf returns a change that changes nothing yet, and only applies to this version of a record.
func changeOf(record watchdog.Record) change {
	meta := changedMetadata{Name: record.Node, UID: record.UID}
	meta.Labels = map[string]*string{}
	meta.Annotations = map[string]*string{}
	if record.Version != 0 {
		meta.ResourceVersion = strconv.FormatUint(record.Version, 10)
	}
	return change{Metadata: meta}
}

func stateChange(record watchdog.Record) change {
	c := changeOf(record)
	c.Metadata.Annotations[stateAnnotation] = encode(record.State)
	c.Metadata.Labels[readerPrefix+watchdog.ReaderID(record.Node)] = new("")
	return c
}

func ordersChange(record watchdog.Record, orders watchdog.Orders) change {
	c := changeOf(record)
	meta := &c.Metadata
	meta.Annotations[assignmentAnnotation] = encode(orders.Assignment)
	meta.Annotations[revocationAnnotation] = nil
	meta.Labels[revokedLabel] = nil
	if orders.Revocation.Epoch != "" {
		meta.Annotations[revocationAnnotation] = encode(orders.Revocation)
		meta.Labels[revokedLabel] = new("")
	}
	for _, reader := range record.Readers {
		meta.Labels[readerPrefix+reader] = nil
	}
	for _, reader := range orders.Readers {
		meta.Labels[readerPrefix+reader] = new("")
	}
	if uid := orders.Assignment.NodeUID; uid != "" {
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: record.Node, UID: types.UID(uid)}
		meta.OwnerReferences = []metav1.OwnerReference{owner}
	}
	return c
}
