package api

// Watchdog has each node's watchdog give proof, with no fence device. The nodes must run node-lifecycle-agent.
// An armed node that reaches neither its witnesses nor the API server resets itself.
type Watchdog struct {
	// ResetAfter is how long a node may be cut off from everything before it resets itself. The default is 10s.
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(0|([0-9]{1,9}([.][0-9]+)?(ms|s|m|h))+)$') || duration(self) >= duration('3s')",message="must be at least 3s"
	ResetAfter Duration `json:"resetAfter,omitempty"`
	// Accept says which watchdogs count. Drilled, the default, is a hardware watchdog that has passed a drill.
	// Hardware waives the drill. Any also takes softdog and virtual machines, which may fail to reset in time.
	Accept WatchdogAccept `json:"accept,omitempty"`
}

// WatchdogAccept says which watchdogs count.
//
// +kubebuilder:validation:Enum=Drilled;Hardware;Any
// +kubebuilder:validation:MaxLength=16
type WatchdogAccept string

// The levels. Each accepts all that the ones before it do.
const (
	AcceptDrilled  WatchdogAccept = "Drilled"
	AcceptHardware WatchdogAccept = "Hardware"
	AcceptAny      WatchdogAccept = "Any"
)
