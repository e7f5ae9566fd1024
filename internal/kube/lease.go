package kube

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// Lease is a trimmed node Lease.
type Lease struct {
	Meta
	Renewed time.Time
	// Interval is how often the kubelet renews. It is 0 if the Lease does not say.
	Interval time.Duration
}

// TrimLease keeps what decisions need.
func TrimLease(full *coordinationv1.Lease) *Lease {
	const renewalsPerDuration = 4
	seconds := max(ptr.Deref(full.Spec.LeaseDurationSeconds, 0), 0)
	l := &Lease{
		Meta:     metaOf(&full.ObjectMeta),
		Interval: time.Duration(seconds) * time.Second / renewalsPerDuration,
	}
	if full.Spec.RenewTime != nil {
		l.Renewed = full.Spec.RenewTime.Time
	}
	return l
}
