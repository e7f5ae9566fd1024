package sim

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Config is fixed for the life of a World.
type Config struct {
	// Hosts has the nodes on which the replicas start, in turn.
	Hosts []string
	// Start is when the run begins; Epoch if it is zero.
	Start time.Time
	// Seed decides all that is left to chance. With 0 nothing is: kubelets renew in
	// step and every request takes the least time, so that times come out round.
	Seed uint64
	// Settings are those of every replica. A RetryPeriod turns leader election on.
	Settings policy.ManagerSettings
	// QPS and Burst are each replica's rate limit. A QPS of 0 is no limit.
	QPS   float64
	Burst int
	// RenewalInterval is how often kubelets renew their Leases.
	RenewalInterval time.Duration
	// WorstLatency is the longest that a request takes without a Fault.
	WorstLatency time.Duration
}

// Defaults returns the default settings of the manager, less the election, and of kubelets.
func Defaults() Config {
	settings := records.Settings{
		MonitorPeriod:          metav1.Duration{Duration: 5 * time.Second},
		GracePeriod:            metav1.Duration{Duration: 50 * time.Second},
		StartupGracePeriod:     metav1.Duration{Duration: time.Minute},
		EvictionRate:           0.1,
		SecondaryEvictionRate:  0.01,
		LargeClusterSize:       50,
		UnhealthyZoneThreshold: 0.55,
		TaintEviction:          true,
		PodEvictionTimeout:     metav1.Duration{Duration: 5 * time.Minute},
		MassSilenceHold:        metav1.Duration{Duration: 10 * time.Minute},
		DegradedNodeAction:     "report",
		DegradedNodeWindow:     metav1.Duration{Duration: 20 * time.Minute},
	}
	return Config{
		Settings:        policy.ManagerSettings{Settings: settings, Freshness: time.Second},
		QPS:             200,
		Burst:           300,
		RenewalInterval: 10 * time.Second,
		WorstLatency:    20 * time.Millisecond,
	}
}
