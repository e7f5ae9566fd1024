// Package options holds the settings of node-lifecycle-manager: their flags,
// defaults and validation.
package options

import (
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	baseconfig "k8s.io/component-base/config"
	baseoptions "k8s.io/component-base/config/options"
)

const component = "node-lifecycle-manager"

// Options has one field for each flag. AddFlags describes them.
type Options struct {
	// These say how to reach the API server, and at what rate limit.
	Kubeconfig string
	// Source, if set, finds the cluster in place of Kubeconfig and Master. It has no flag.
	Source      Source `json:"-"`
	Master      string
	ContentType string
	QPS         float64
	Burst       int

	// These say whether this manager may act.
	LeaderElection baseconfig.LeaderElectionConfiguration
	DryRun         bool

	// These say when a silent node is marked Unknown.
	NodeMonitorPeriod      time.Duration
	NodeMonitorGracePeriod time.Duration
	NodeStartupGracePeriod time.Duration

	// These say how fast the unhealthy nodes of a zone get the NoExecute taint.
	NodeEvictionRate          float64
	SecondaryNodeEvictionRate float64
	LargeClusterSizeThreshold int
	UnhealthyZoneThreshold    float64

	// These say when the pods of a tainted node are deleted.
	TaintEviction        bool
	PodEvictionTimeout   time.Duration
	DisruptionBudgetWait time.Duration

	// These hold work back while many nodes are silent at once.
	MassSilenceThreshold float64
	MassSilenceHold      time.Duration

	// These are for a node that is late or not Ready again and again.
	DegradedNodeAction string
	DegradedNodeWindow time.Duration

	FenceDevices string

	// BuiltInController says whether the controllers that we replace run too. Empty means auto.
	BuiltInController string
}

// New returns the defaults.
func New() *Options {
	return &Options{
		ContentType: runtime.ContentTypeProtobuf,
		QPS:         200,
		Burst:       300,
		LeaderElection: baseconfig.LeaderElectionConfiguration{
			LeaderElect:       true,
			LeaseDuration:     metav1.Duration{Duration: 15 * time.Second},
			RenewDeadline:     metav1.Duration{Duration: 10 * time.Second},
			RetryPeriod:       metav1.Duration{Duration: 2 * time.Second},
			ResourceLock:      resourcelock.LeasesResourceLock,
			ResourceName:      component,
			ResourceNamespace: metav1.NamespaceSystem,
		},
		NodeMonitorPeriod:         5 * time.Second,
		NodeMonitorGracePeriod:    50 * time.Second,
		NodeStartupGracePeriod:    time.Minute,
		NodeEvictionRate:          0.1,
		SecondaryNodeEvictionRate: 0.01,
		LargeClusterSizeThreshold: 50,
		UnhealthyZoneThreshold:    0.55,
		TaintEviction:             true,
		PodEvictionTimeout:        5 * time.Minute,
		MassSilenceHold:           10 * time.Minute,
		DegradedNodeAction:        "report",
		DegradedNodeWindow:        20 * time.Minute,
		BuiltInController:         "auto",
	}
}

// AddFlags binds every option to its flag.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	o.addClientFlags(fs)
	o.addHealthFlags(fs)
	o.addZoneFlags(fs)
	o.addEvictionFlags(fs)
	o.addFencingFlags(fs)
	baseoptions.BindLeaderElectionFlags(&o.LeaderElection, fs)
	fs.BoolVar(&o.DryRun, "dry-run", o.DryRun,
		"Log and count what would be done, and write nothing. Safe beside the built-in controller.")
}

func (o *Options) addClientFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.Kubeconfig, "kubeconfig", o.Kubeconfig,
		"Path of the kubeconfig. Without it: $KUBECONFIG, then the pod's service account.")
	fs.StringVar(&o.Master, "master", o.Master,
		"Address of the API server, in place of the kubeconfig's.")
	fs.StringVar(&o.ContentType, "kube-api-content-type", o.ContentType,
		"Encoding of API requests. JSON costs more CPU than protobuf.")
	fs.Float64Var(&o.QPS, "kube-api-qps", o.QPS,
		"Requests a second, for everything but watches and leader election. It bounds how fast a lost "+
			"zone's pods leave their Services.")
	fs.IntVar(&o.Burst, "kube-api-burst", o.Burst,
		"Requests that may go at once after a quiet time.")
}

func (o *Options) addHealthFlags(fs *pflag.FlagSet) {
	fs.DurationVar(&o.NodeMonitorPeriod, "node-monitor-period", o.NodeMonitorPeriod,
		"How often to confirm that the API server answers and to refresh metrics. Detection does not wait for it.")
	fs.DurationVar(&o.NodeMonitorGracePeriod, "node-monitor-grace-period", o.NodeMonitorGracePeriod,
		"Silence allowed to a node before it is marked Unknown. Shorter finds dead nodes sooner, but keep "+
			"it above 45s, which a kubelet takes to drop a dead HTTP/2 connection, and above three Lease "+
			"renewals.")
	fs.DurationVar(&o.NodeStartupGracePeriod, "node-startup-grace-period", o.NodeStartupGracePeriod,
		"Silence allowed to a node that has no Ready condition yet.")

	fs.StringVar(&o.DegradedNodeAction, "degraded-node-action", o.DegradedNodeAction,
		"What to do with a node that is late or not Ready again and again: off, report, taint or evict. "+
			"Each includes the one before.")
	fs.DurationVar(&o.DegradedNodeWindow, "degraded-node-window", o.DegradedNodeWindow,
		"The span over which a node's time of being late or not Ready is added up. "+
			"Shorter reacts sooner and forgets sooner.")
}

func (o *Options) addZoneFlags(fs *pflag.FlagSet) {
	fs.Float64Var(&o.NodeEvictionRate, "node-eviction-rate", o.NodeEvictionRate,
		"Nodes a second, per zone, that get a NoExecute taint. 0 adds none.")
	fs.Float64Var(&o.SecondaryNodeEvictionRate, "secondary-node-eviction-rate", o.SecondaryNodeEvictionRate,
		"The same in a large zone that is partly disrupted. A small one stops.")
	fs.IntVar(&o.LargeClusterSizeThreshold, "large-cluster-size-threshold", o.LargeClusterSizeThreshold,
		"A zone with more nodes than this is large.")
	fs.Float64Var(&o.UnhealthyZoneThreshold, "unhealthy-zone-threshold", o.UnhealthyZoneThreshold,
		"Share of a zone's nodes, and at least 3, that must be unhealthy for it to count as partly disrupted.")
}

func (o *Options) addEvictionFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&o.TaintEviction, "taint-eviction", o.TaintEviction,
		"Delete pods that do not tolerate a NoExecute taint. False leaves all deletion to kube-controller-manager.")
	fs.DurationVar(&o.PodEvictionTimeout, "pod-eviction-timeout", o.PodEvictionTimeout,
		"Stands in for the 300 s of the two default tolerations. Over 5m needs kube-controller-manager's "+
			"taint eviction off.")
	fs.DurationVar(&o.DisruptionBudgetWait, "disruption-budget-wait", o.DisruptionBudgetWait,
		"How long a PodDisruptionBudget may refuse the eviction of a pod that is due. 0 ignores budgets.")
	fs.StringVar(&o.BuiltInController, "built-in-controller", o.BuiltInController,
		"Whether kube-controller-manager also marks nodes and evicts: auto, on or off. It changes what "+
			"the commands forecast, not what is done. auto reads that program's pods, and notices when it acts.")

	fs.Float64Var(&o.MassSilenceThreshold, "mass-silence-threshold", o.MassSilenceThreshold,
		"While this share of all nodes, and at least 3, is late or silent, leave their pods alone. 0 is "+
			"off; 0.6 lets one lost zone of three through.")
	fs.DurationVar(&o.MassSilenceHold, "mass-silence-hold", o.MassSilenceHold,
		"The longest that a mass silence keeps evictions on hold. A real outage of that size is handled this much later.")
}

func (o *Options) addFencingFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.FenceDevices, "fence-devices", o.FenceDevices,
		"Path of the file that names each node's BMC or power feeds, for policies with fencing. It is "+
			"read again when it changes.")
}
