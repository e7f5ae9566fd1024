// Package kube is our side of the API server. This package reads from it, and those below it describe and send
// our own requests.
//
// Nodes, Leases and pods are trimmed on arrival to the fields that decisions use. The trimmed objects never change,
// so they are shared freely. They travel in an Update, which says whether they came from a watch, a list or a request
// of our own. A Feed lists and watches all Nodes or all Leases, and PodWatches does so for the pods of chosen nodes.
package kube

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Resource is one of the three things that we watch.
type Resource uint8

// The watched resources.
const (
	Nodes Resource = iota
	Leases
	Pods
	// ResourceCount is the number of resources.
	ResourceCount
	// FeedCount is the number of resources that are always watched whole, each by a Feed.
	FeedCount = Pods
)

// String returns the resource's name in the API.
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

// String returns the resourceVersion as the API spells it.
func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Meta identifies one version of one object.
type Meta struct {
	Namespace string
	Name      string
	UID       types.UID
	Version   Version
}

func metaOf(m *metav1.ObjectMeta) Meta {
	return Meta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, Version: ParseVersion(m.ResourceVersion)}
}

// Identity implements Object.
func (m *Meta) Identity() *Meta { return m }

// Object is a *Node, a *Lease or a *Pod.
type Object interface {
	Identity() *Meta
}

// Source says how an Update reached us, and so what it proves.
type Source uint8

const (
	// Watched objects come in order from the watch.
	Watched Source = iota
	// Relisted is the complete list from which a new watch starts.
	Relisted
	// Listed is a complete list that was read while the watch goes on.
	Listed
	// Fetched objects come from a read or a write of our own.
	Fetched
	// Interrupted carries no objects: the watch's request has ended, and will be resumed.
	Interrupted
	// Ended carries no objects: a watch of pods has ended, and needs a new list.
	Ended
)

// Update is what a watch or a request has shown of one resource.
type Update struct {
	Resource Resource
	Source   Source
	Objects  []Object
	// Gone says that the objects were deleted.
	Gone bool
	// Version is the resourceVersion of a list.
	Version Version
	// Newest is the highest version in a sample whose objects were not kept.
	Newest Version
	// OnNode is the node to which a list or a watch of pods was limited, if any.
	OnNode string
	// Watch is the ID of the PodWatch that delivered the update, if one did.
	Watch uint64
	// Asked is when the request was sent, if the answer is sure to be no older than that.
	Asked time.Time
}
