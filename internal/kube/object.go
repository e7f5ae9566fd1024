// Package kube watches Nodes, Pods and node Leases, cut down to the fields
// that decisions use. Its objects are immutable and shared.
package kube

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Resource is one of the three things that we watch.
type Resource uint8

// The watched resources.
const (
	Nodes Resource = iota
	Leases
	Pods
	ResourceCount
	// Informed is the number of resources that are always watched whole, by informers.
	Informed = Pods
)

func (r Resource) String() string { return [...]string{"nodes", "leases", "pods"}[r] }

// Version is a resourceVersion. Those of one resource are ordered, which is how
// answers to our own requests are merged with a watch that may lag behind them.
type Version uint64

// ParseVersion returns 0 for anything but a number.
func ParseVersion(s string) Version {
	v, err := strconv.ParseUint(s, 10, 64)
	if err != nil {
		return 0
	}
	return Version(v)
}

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Meta identifies one version of one object.
type Meta struct {
	Namespace, Name string
	UID             types.UID
	Version         Version
}

func metaOf(m *metav1.ObjectMeta) Meta {
	return Meta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, Version: ParseVersion(m.ResourceVersion)}
}

// Identity implements Object.
func (m *Meta) Identity() *Meta { return m }

// GetObjectMeta gives an informer its keys without every object carrying a whole ObjectMeta.
func (m *Meta) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.Version.String()}
}

// GetObjectKind implements runtime.Object.
func (*Meta) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// Object is a *Node, a *Lease or a *Pod.
type Object interface {
	runtime.Object
	Identity() *Meta
}

// Source says how an Update reached us, and so what it proves.
type Source uint8

const (
	// Watched objects come in order from the watch.
	Watched Source = iota
	// Relisted is the complete list from which a new watch starts.
	Relisted
	// Listed is a complete list beside the watch.
	Listed
	// Fetched objects come from a read or a write of our own.
	Fetched
	// Interrupted carries no objects: the watch broke.
	Interrupted
	// Ended carries no objects: a watch of pods has ended, and needs a new list.
	Ended
)

// Update is news about one resource.
type Update struct {
	Resource Resource
	Source   Source
	Objects  []Object
	// Gone says that the objects were deleted.
	Gone bool
	// Version is that of a list.
	Version Version
	// Newest is the highest version in a sample whose objects were not kept.
	Newest Version
	// OnNode narrows a list or watch of pods to one node, and Watch is the ID of the PodWatch that delivered it.
	OnNode string
	Watch  uint64
	// Asked is when the request was sent, if the answer is sure to be no older than that.
	Asked time.Time
}
