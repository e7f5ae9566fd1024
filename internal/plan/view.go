package plan

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/podwatch"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache/traffic"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/conditions"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/degraded"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/liveness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan/hold"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// View is all that the rules may know. They change none of it.
type View struct {
	// TrackedNode has the Node, its Lease, its pods and its settings, and says how silent it is.
	*liveness.TrackedNode
	Countdown  liveness.Countdown
	Degraded   degraded.Assessment
	Conditions conditions.Findings
	Holds      hold.Summary
	Membership *zones.Membership
	// Proof and Errands come from fencing, and are zero without it.
	Proof   Proof
	Errands Errands
	// Coverage says how well we know the node's pods, and PodsUnknown that we have yet to see any.
	Coverage    podwatch.Coverage
	PodsUnknown bool
	// SilenceVerified says that the API server showed no heartbeat just now, asked after the grace period ended.
	SilenceVerified bool

	// The rest is the same for all nodes.
	Manager *policy.ManagerSettings
	Monitor *reachability.Monitor
	Zones   *zones.Zones
	Traffic *traffic.Services
	Now     time.Time
	// LeaderSince is when this process began to lead. It is zero on a standby.
	LeaderSince time.Time
	// PauseFresh says that the pauses were read just now.
	PauseFresh bool
	// PoliciesRead says that the policies have been read, so that the node's Settings can be trusted.
	PoliciesRead bool
	// TroubledNodes counts the nodes in trouble, which share the rate limit.
	TroubledNodes int
}

func (v *View) leading() bool { return !v.LeaderSince.IsZero() }

// unknown reports whether the Node's Ready condition is Unknown.
func (v *View) unknown() bool { return v.Object.Ready == v1.ConditionUnknown }

// confirmedSilent reports whether the API server has confirmed that the node's heartbeats have stopped.
func (v *View) confirmedSilent() bool { return v.State() == liveness.Confirmed }

// mayRelease reports whether proof stands at this moment, and nothing holds the release.
func (v *View) mayRelease() bool { return v.Now.Before(v.Proof.ReleaseUntil) }

// offOrResetPending reports whether the node is proved off, or is about to be.
func (v *View) offOrResetPending() bool { return v.mayRelease() || v.Proof.ResetPending != "" }

// leaseFresh reports whether the node's Lease was read just now, alone or in a list of all.
func (v *View) leaseFresh() bool {
	return v.Attempts().LeaseRead.Shows(time.Time{}, v.Now) || v.Monitor.LeasesListedSince(time.Time{})
}

// hasTaint reports whether the Node has a taint that matches.
func (v *View) hasTaint(matches func(v1.Taint) bool) bool {
	return slices.ContainsFunc(v.Object.Taints, matches)
}
