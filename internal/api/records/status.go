package records

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

const (
	statusKey = "status.json.gz"
	// MostNodes keeps the compressed record well inside a ConfigMap's megabyte.
	MostNodes = 10000
	// Refresh is the longest that a leader of any release leaves its record unwritten.
	Refresh = time.Minute
)

// Cause names what holds work back.
type Cause string

// The causes. They are also the values of metric labels.
const (
	Paused         Cause = "pause"
	MassSilence    Cause = "mass_silence"
	FullDisruption Cause = "full_disruption"
	ZoneDisruption Cause = "zone_disruption"
	RateZero       Cause = "rate_zero"
	Budget         Cause = "disruption_budget"
	// Blind is any lack of sight: of heartbeats, or of something that we have yet to read, such as a node's pods.
	Blind              Cause = "blind"
	Backlog            Cause = "overdue_backlog"
	Returning          Cause = "kubelet_returning"
	PoliciesUnreadable Cause = "policies_unreadable"
	PolicyInvalid      Cause = "policy_invalid"
	LongerGrace        Cause = "longer_grace"
	KubeletAnswers     Cause = "kubelet_answers"
	MaxAffected        Cause = "max_affected"
	MaxAtOnce          Cause = "max_at_once"
	WideSilence        Cause = "wide_silence"
	Aftermath          Cause = "aftermath"
	NeverSwitched      Cause = "never_switched"
	Unconfirmed        Cause = "power_unconfirmed"
	Maintenance        Cause = "maintenance"
)

// Causes lists every Cause.
var Causes = []Cause{
	Paused,
	MassSilence,
	FullDisruption,
	ZoneDisruption,
	RateZero,
	Budget,
	Blind,
	Backlog,
	Returning,
	PoliciesUnreadable,
	PolicyInvalid,
	LongerGrace,
	KubeletAnswers,
	MaxAffected,
	MaxAtOnce,
	WideSilence,
	Aftermath,
	NeverSwitched,
	Unconfirmed,
	Maintenance,
}

// Family returns ZoneDisruption for every cause that comes from a zone's rate, and any other cause as it is.
func (c Cause) Family() Cause {
	if c == FullDisruption || c == RateZero {
		return ZoneDisruption
	}
	return c
}

// Status is what the leader knows and plans.
type Status struct {
	Leader  string    `json:"leader,omitempty"`
	Version string    `json:"version,omitempty"`
	Updated time.Time `json:"updated,omitzero"`
	// Expires is set without an election, where no Lease shows that the writer lives.
	Expires  time.Time      `json:"expires,omitzero"`
	Settings Settings       `json:"settings,omitzero"`
	Zones    []Zone         `json:"zones"`
	Holds    []Hold         `json:"holds"`
	Nodes    []TroubledNode `json:"nodes"`
	// OmittedNodes counts the troubled nodes beyond MostNodes.
	OmittedNodes int      `json:"omittedNodes,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
	// BuiltIn says whether the controllers that we replace run too.
	BuiltIn BuiltIn `json:"builtIn,omitzero"`
	// Policies are those in force, the one with the first claim to a node first.
	Policies []Policy `json:"policies,omitempty"`
	// ScopedPauses are those in force. ReadsScopedPauses says that the leader can read their record.
	ScopedPauses      []ScopedPause `json:"scopedPauses,omitempty"`
	ReadsScopedPauses bool          `json:"readsScopedPauses,omitempty"`
	// Machines has every node that fencing concerns.
	// VolumesReadable is set once the leader has tried to list VolumeAttachments.
	Machines        []Machine `json:"machines,omitempty"`
	VolumesReadable *bool     `json:"volumesReadable,omitempty"`
	// HistoryProblem is also among the Warnings.
	HistoryProblem string       `json:"historyProblem,omitempty"`
	Heartbeats     []Heartbeats `json:"heartbeats,omitempty"`
}

// Policy is one NodeLifecyclePolicy.
type Policy struct {
	Name string   `json:"name"`
	Spec api.Spec `json:"spec"`
	// Nodes counts those that follow it.
	Nodes int `json:"nodes"`
}

// PoliciesOf returns the names and specs of some policies.
func PoliciesOf(items []api.NodeLifecyclePolicy) []Policy {
	var policies []Policy
	for _, item := range items {
		policies = append(policies, Policy{Name: item.Name, Spec: item.Spec})
	}
	return policies
}

// Settings are the leader's flags that decide what happens to nodes and pods.
type Settings struct {
	MonitorPeriod          metav1.Duration `json:"nodeMonitorPeriod"`
	GracePeriod            metav1.Duration `json:"nodeMonitorGracePeriod"`
	StartupGracePeriod     metav1.Duration `json:"nodeStartupGracePeriod"`
	EvictionRate           float64         `json:"nodeEvictionRate"`
	SecondaryEvictionRate  float64         `json:"secondaryNodeEvictionRate"`
	LargeClusterSize       int             `json:"largeClusterSizeThreshold"`
	UnhealthyZoneThreshold float64         `json:"unhealthyZoneThreshold"`
	TaintEviction          bool            `json:"taintEviction"`
	PodEvictionTimeout     metav1.Duration `json:"podEvictionTimeout"`
	DisruptionBudgetWait   metav1.Duration `json:"disruptionBudgetWait"`
	MassSilenceThreshold   float64         `json:"massSilenceThreshold"`
	MassSilenceHold        metav1.Duration `json:"massSilenceHold"`
	DegradedNodeAction     string          `json:"degradedNodeAction"`
	DegradedNodeWindow     metav1.Duration `json:"degradedNodeWindow"`
	BuiltInController      string          `json:"builtInController,omitempty"`
	QPS                    float64         `json:"kubeApiQps,omitempty"`
	Burst                  int             `json:"kubeApiBurst,omitempty"`
}

// ZoneState is a zone's degree of disruption.
type ZoneState string

// The states.
const (
	ZoneNormal  ZoneState = "Normal"
	ZonePartial ZoneState = "PartialDisruption"
	ZoneFull    ZoneState = "FullDisruption"
)

// Zone is one zone's state, its numbers of nodes, and its eviction rate.
type Zone struct {
	Name      string    `json:"name"`
	State     ZoneState `json:"state"`
	Nodes     int       `json:"nodes"`
	Unhealthy int       `json:"unhealthy"`
	Rate      float64   `json:"rate"`
}

// Hold is something that holds work back.
type Hold struct {
	Cause  Cause     `json:"cause"`
	Detail string    `json:"detail"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	// By is who made a pause, if that is known.
	By string `json:"by,omitempty"`
}

// TroubledNode is what the leader has seen of a node that is not well, and what it will do next.
type TroubledNode struct {
	Name  string `json:"name"`
	Zone  string `json:"zone"`
	Ready string `json:"ready"`
	// Policy is the one that it follows, if any.
	Policy string `json:"policy,omitempty"`
	// Saw is the evidence, and Signs its stable codes.
	Saw   string `json:"saw"`
	Signs []Sign `json:"signs,omitempty"`
	// SilentSince is the last heartbeat of a quiet node, or our first sight of it.
	SilentSince time.Time `json:"silentSince,omitzero"`
	// NeverHeard says that SilentSince is our first sight, so the silence may be longer.
	NeverHeard bool `json:"neverHeard,omitempty"`
	Degraded   bool `json:"degraded,omitempty"`
	// DrainTaint is set while the node is being drained. Pods that tolerate this NoSchedule taint stay.
	DrainTaint string `json:"drainTaint,omitempty"`
	// Step is a stable code for Next.
	Step string `json:"step,omitempty"`
	// Next is the next step, and NextAt its time if that is known.
	Next   string    `json:"next,omitempty"`
	NextAt time.Time `json:"nextAt,omitzero"`
	Held   *Hold     `json:"held,omitempty"`
	// Failure is the latest error of a write that is being retried.
	Failure string           `json:"failure,omitempty"`
	Clocks  []eviction.Clock `json:"clocks,omitempty"`
}

// Record returns the ConfigMap that holds s.
func (s *Status) Record(home Home) (*applyv1.ConfigMapApplyConfiguration, error) {
	return pack(home.Namespace, home.StatusName(), statusKey, s)
}

// ReadStatus decodes a status record.
func ReadStatus(record *v1.ConfigMap) (*Status, error) { return unpack[Status](record, statusKey) }
