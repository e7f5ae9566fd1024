package devices

import (
	"encoding/json"
	"slices"
)

// bootStages are the values of BootProgress.LastState that tell of a boot under way.
// The others are None, OSRunning, and OEM, which may mean anything.
var bootStages = []string{
	"PrimaryProcessorInitializationStarted",
	"BusInitializationStarted",
	"MemoryInitializationStarted",
	"SecondaryProcessorInitializationStarted",
	"PCIResourceConfigStarted",
	"SystemHardwareInitializationComplete",
	"SetupEntered",
	"OSBootStarted",
}

// bootStage returns "" unless the system tells of a boot.
func (s computerSystem) bootStage() string {
	var progress struct{ LastState string }
	err := json.Unmarshal(s.BootProgress, &progress)
	if err != nil || !slices.Contains(bootStages, progress.LastState) {
		return ""
	}
	return progress.LastState
}
