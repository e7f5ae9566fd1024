// Package policy says which settings apply: those of the whole manager, and those of each node.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/eviction"
)

// ManagerSettings is the settings of one process. They are fixed for its life.
type ManagerSettings struct {
	records.Settings
	Identity, Version string
	// Host is the name of the node or machine that it runs on, and HasDevices says that it has a device file.
	Host       string
	HasDevices bool
	// RetryPeriod is how often a leader renews its Lease; 0 without an election.
	RetryPeriod time.Duration
	DryRun      bool
	// Freshness is how long a read may stand for the present.
	Freshness time.Duration
}

// RunsOn errs towards yes: either name may have a domain that the other lacks.
func (m *ManagerSettings) RunsOn(node string) bool {
	host, node := strings.ToLower(m.Host)+".", strings.ToLower(node)+"."
	return m.Host != "" && node != "." && (strings.HasPrefix(host, node) || strings.HasPrefix(node, host))
}

// DegradedAction is what is done with a degraded node. Each includes the ones before it.
type DegradedAction uint8

// The actions.
const (
	Off DegradedAction = iota
	Report
	Taint
	Evict
)

func (a DegradedAction) String() string { return [...]string{"None", "Report", "Taint", "Evict"}[a] }

// degradedActions has the spellings of the flag and of a policy, in lower case.
var degradedActions = map[string]DegradedAction{"off": Off, "none": Off, "report": Report, "taint": Taint, "evict": Evict}

// NodeSettings is the settings that may differ from node to node. They are shared, and never change.
type NodeSettings struct {
	// Policy is the name of the one that they come from; empty if all come from the flags.
	Policy string

	GracePeriod, StartupGracePeriod time.Duration
	Eviction                        eviction.Policy
	BudgetWait                      time.Duration
	Degraded                        DegradedAction
	// Rate is nil unless the policy's nodes queue on their own.
	Rate                    *float64
	KeepPodsReady, Excluded bool
	KubeletAnswersHold      time.Duration
	Rules                   []Rule
	MaxAffected             intstr.IntOrString
	// Fencing is nil unless the node's devices are asked.
	Fencing *Fencing
}

// Fencing is what may be done with a node's devices.
type Fencing struct {
	PowerOff, PowerOn bool
	After             time.Duration
	MaxAtOnce         int
	MaintenanceGrace  time.Duration
	MaxSilentTogether int
}

// PowersOff reports whether the node's machine may be switched off.
func (n *NodeSettings) PowersOff() bool { return n.Fencing != nil && n.Fencing.PowerOff }

// Rule acts on a node condition that has lasted so long.
type Rule struct {
	kube.Condition
	For          time.Duration
	Drain, Fence bool
}

// MostAffected returns how many of a policy's nodes its Rules and power-off may hold at once.
func (n *NodeSettings) MostAffected(nodes int) int {
	most, _ := intstr.GetScaledValueFromIntOrPercent(&n.MaxAffected, nodes, false)
	return max(most, 1)
}

func fromFlags(flags records.Settings) NodeSettings {
	return NodeSettings{
		GracePeriod: flags.GracePeriod.Duration, StartupGracePeriod: flags.StartupGracePeriod.Duration,
		Eviction:   eviction.Policy{DefaultTimeout: flags.PodEvictionTimeout.Duration},
		BudgetWait: flags.DisruptionBudgetWait.Duration, Degraded: degradedActions[flags.DegradedNodeAction],
		MaxAffected: intstr.FromString("20%"),
	}
}

// compile lays a policy over the flags. The schema refuses most of what fails here, but it may be outdated or edited.
func compile(flags records.Settings, name string, spec api.Spec) (*NodeSettings, labels.Selector, error) {
	n := fromFlags(flags)
	selector, err := metav1.LabelSelectorAsSelector(&spec.NodeSelector)
	set := func(field string, to *time.Duration, text api.Duration, least time.Duration) {
		const longest = 10 * 365 * 24 * time.Hour
		if value, bad := time.ParseDuration(string(text)); bad == nil && value >= least && value <= longest {
			*to = value
		} else if text != "" {
			err = cmp.Or(err, fmt.Errorf("%s is %.40q, want a duration from %v to 10 years", field, text, least))
		}
	}
	set("gracePeriod", &n.GracePeriod, spec.GracePeriod, time.Nanosecond)
	set("startupGracePeriod", &n.StartupGracePeriod, spec.StartupGracePeriod, time.Nanosecond)
	set("disruptionBudgetWait", &n.BudgetWait, spec.DisruptionBudgetWait, 0)
	set("kubeletAnswersHold", &n.KubeletAnswersHold, spec.KubeletAnswersHold, 0)
	if spec.PodEvictionTimeout != "" {
		n.Eviction = eviction.Policy{DefaultTimeout: eviction.Forever, Origin: "policy " + name}
	}
	if spec.PodEvictionTimeout != api.Never {
		set("podEvictionTimeout", &n.Eviction.DefaultTimeout, api.Duration(spec.PodEvictionTimeout), 0)
	}
	if spec.DegradedAction != "" {
		n.Degraded = degradedActions[strings.ToLower(string(spec.DegradedAction))]
	}
	if f := spec.Fencing; f != nil {
		n.Fencing = &Fencing{PowerOff: f.Mode == api.PowerOff, PowerOn: f.PowerOn, MaxAtOnce: int(ptr.Deref(f.MaxAtOnce, 1))}
		n.Fencing.MaxSilentTogether = int(ptr.Deref(f.MaxSilentTogether, 2))
		n.Fencing.MaintenanceGrace = 30 * time.Minute
		set("fencing.maintenanceGrace", &n.Fencing.MaintenanceGrace, f.MaintenanceGrace, 0)
		set("fencing.after", &n.Fencing.After, f.After, 0)
	}
	for _, rule := range spec.Conditions {
		compiled := Rule{Condition: kube.Condition{Type: v1.NodeConditionType(rule.Type), Status: rule.Status}, Drain: rule.Action == api.Drain && flags.TaintEviction}
		compiled.Fence = rule.Action == api.Fence && n.PowersOff()
		set("for", &compiled.For, rule.For, 0)
		n.Rules = append(n.Rules, compiled)
	}
	if !flags.TaintEviction {
		n.Degraded = min(n.Degraded, Taint)
	}
	n.Policy, n.Rate, n.KeepPodsReady, n.Excluded = name, spec.EvictionRate, spec.KeepPodsReady, spec.ExcludeDisruption
	n.MaxAffected = ptr.Deref(spec.MaxAffected, n.MaxAffected)
	return &n, selector, err
}

// Validate refuses what the schema would, for a policy that has not been through an API server.
func Validate(spec api.Spec) error {
	n, _, err := compile(records.Settings{}, "", spec)
	_, known := degradedActions[strings.ToLower(string(cmp.Or(spec.DegradedAction, "None")))]
	most, badMost := intstr.GetScaledValueFromIntOrPercent(&n.MaxAffected, 100, false)
	switch {
	case err != nil:
		return err
	case !known:
		return errors.New("degradedAction must be None, Report, Taint or Evict")
	case ptr.Deref(n.Rate, 0) < 0:
		return errors.New("evictionRate must not be below 0")
	case badMost != nil || most < 1 || most > 100 && n.MaxAffected.Type == intstr.String:
		return errors.New("maxAffected must be a count from 1, or a share from 1% to 100%")
	case n.Fencing != nil && (n.Fencing.MaxAtOnce < 1 || !slices.Contains([]api.FencingMode{"", api.Observe, api.PowerOff}, spec.Fencing.Mode)):
		return errors.New("fencing.mode must be Observe or PowerOff, and fencing.maxAtOnce at least 1")
	}
	for _, rule := range spec.Conditions {
		if rule.Action != api.NoSchedule && rule.Action != api.Drain && (rule.Action != api.Fence || !n.PowersOff()) {
			return errors.New("conditions[].action must be NoSchedule, Drain or, with fencing.mode PowerOff, Fence")
		} else if rule.Type == "" || rule.Type == string(v1.NodeReady) || !slices.Contains([]v1.ConditionStatus{v1.ConditionTrue, v1.ConditionFalse, v1.ConditionUnknown}, rule.Status) {
			return errors.New(`conditions[].type must be set and not Ready, and status must be "True", "False" or Unknown`)
		}
	}
	return nil
}
