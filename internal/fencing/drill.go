package fencing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	// longestOrderAge keeps a forgotten order from starting a drill.
	longestOrderAge = 5 * time.Minute
	// LongestDrill leaves a large machine the time to boot.
	LongestDrill = 20 * time.Minute
	// statusIntervals covers the minute and more that a returning kubelet may take to post its status.
	statusIntervals = 9
)

// drillRun is what this process knows of a drill, beyond the record.
type drillRun struct {
	// order is the ID of the order that this process has taken up, and seen when it did.
	order string
	seen  time.Time
	// sent is when the request to switch off left, and err how it ended.
	sent time.Time
	err  error
	// heardAgain is the first heartbeat after the power was back.
	heardAgain time.Time
	// armingSince is when the drill of the watchdog began.
	armingSince time.Time
}

// runDrill identifies a node's devices by trying them: it switches all of them off and on. The drill
// passes if that node and no other falls silent, and returns with a new boot ID.
//
//	switching_off ──▶ switching_on ──▶ booting ──▶ passed
//	                       └──────────────┴──▶ failed
//
// A watchdog is drilled after the devices, or in their place, in the stages arming and resetting (watchdog_drill.go).
//
// Every way out of switching_off leads through switching_on, under whichever leader.
func (m *machine) runDrill() nextStep {
	drill := &m.record.Drill
	if order, ordered := m.newDrillOrder(m.node.Object); ordered && !drill.Stage.Running() {
		if decided := m.takeUpDrill(order); !decided {
			return stepDrill
		}
	}
	before := drill.Stage
	switch drill.Stage {
	case records.DrillSwitchingOff:
		drill.Stage, drill.Problem = m.drillSwitchingOff()
	case records.DrillSwitchingOn:
		drill.Stage = m.drillSwitchingOn()
	case records.DrillBooting:
		drill.Stage, drill.Problem = m.drillBooting()
	case records.DrillArming:
		drill.Stage, drill.Problem = m.drillArming()
	case records.DrillResetting:
		drill.Stage, drill.Problem = m.drillResetting()
	default:
		m.forgetOldDrill()
		return nextStep{}
	}
	if drill.Stage != before {
		m.enterDrillStage()
	}
	m.requeueAt(m.now().Add(engine.Tick))
	return stepDrill
}

// newDrillOrder returns the order for a drill of a node, if there is one that is meant for us and has no answer yet.
func (c *Controller) newDrillOrder(node *kube.Node) (records.DrillOrder, bool) {
	order, exists := c.orders.latest.Drills[node.Name]
	sameBoot := order.NodeUID == node.UID && order.BootID == node.BootID
	meantForUs := exists && order.Leader == c.Manager.Identity && sameBoot
	answered := c.store.record.Nodes[node.Name].Drill.Order == order.ID
	return order, meantForUs && !answered && c.now().Sub(order.At).Abs() < longestOrderAge
}

// takeUpDrill starts or refuses a drill, once it has the fresh reads for that. It reports whether it has done either.
func (m *machine) takeUpDrill(order records.DrillOrder) (decided bool) {
	if m.drill.order != order.ID {
		m.drill = drillRun{order: order.ID, seen: m.now()}
	}
	m.needs.errands.WatchPods = true
	problem := m.drillRefusal()
	if problem == "" && !m.readyForDrill() {
		const patience = time.Minute
		giveUp := m.drill.seen.Add(patience)
		if m.now().Before(giveUp) {
			m.requeueAt(giveUp)
			return false
		}
		problem = "its Node, its pods or its devices could not be read"
	}
	m.record.Drill = records.DrillProgress{
		Order:   order.ID,
		Stage:   records.DrillRefused,
		Began:   m.now(),
		Problem: problem,
	}
	if problem != "" {
		return true
	}
	m.record.Drill.Stage = records.DrillSwitchingOff
	m.record.Drill.BootID = m.node.Object.BootID
	m.record.Drill.Devices = m.deviceIDs()
	m.record.Drill.Watchdog = m.watchdogDrillRefusal() == ""
	if len(m.devices) == 0 {
		m.record.Drill.Stage = m.beginWatchdogDrill()
	}
	for _, d := range m.devices {
		// Only this drill's result counts from now on.
		finding := m.store.record.Devices[d.ID]
		m.saveFinding(d.ID, records.DeviceFinding{Miswired: finding.Miswired})
	}
	m.report(drillBegan, "ordered by "+cmp.Or(order.By, "an operator"))
	return true
}

// readyForDrill reports whether the Node, its pods and its devices have been read since the order,
// and asks for what has not.
func (m *machine) readyForDrill() bool {
	if len(m.devices) > 0 && m.asking.asked.Before(m.drill.seen) {
		m.asking.enqueue(m.queues.urgent, m.Monitor, m.askJob)
		return false
	}
	m.needs.errands.ReadNode = !m.node.Attempts().Read.Shows(m.drill.seen, m.now())
	return !m.needs.errands.ReadNode && m.node.PodsCurrent
}

// drillRefusal says why a drill must not start; "" if nothing is known against it.
func (m *machine) drillRefusal() string {
	if why := m.neededForQuorum(); why != "" {
		return why
	}
	switch {
	case m.runsThisProcess():
		return "this manager runs on it"
	case !m.node.Settings.UsesDevices():
		return "it follows no policy with fencing"
	case m.record.Repair.Stage.OutOfService() && m.record.Repair.Stage != records.RepairFailed:
		return "it is under repair"
	case m.watchdogIsSwitch() && m.watchdogDrillRefusal() != "":
		return m.watchdogDrillRefusal()
	case len(m.devices) == 0 && !m.watchdogIsSwitch():
		return m.identityWithoutDevices().detail
	case !m.Monitor.TrustsSilence():
		return "the manager has just been unable to hear heartbeats"
	case !m.node.Object.Unschedulable:
		return "it is not cordoned"
	case m.missed() || m.node.Lease == nil:
		return "it is not heard, so its falling silent would show nothing"
	case m.node.Object.BootID == "":
		return "its kubelet reports no boot ID"
	case m.record.PowerOff.Stage != none || m.switching[m.name] != nil:
		return "a power-off is under way"
	}
	for _, pod := range m.node.Pods {
		if !pod.Daemon && !pod.Mirror && !pod.Finished {
			return "it is not drained: pod " + pod.Key() + " is still there"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.busy)) {
		if m.store.record.Nodes[name].Drill.Stage == records.DrillSwitchingOff {
			return "the drill of " + name + " is under way"
		}
	}
	if m.asking.asked.Before(m.drill.seen) {
		return ""
	}
	for _, d := range m.devices {
		if d.answer.Err != nil {
			return d.Name + " fails: " + d.answer.Err.Error()
		}
		if owner := m.identifier().foreignOwner(d); owner != "" {
			return d.Name + " reports the UUID of node " + owner
		}
		if m.identifier().mayBeAnothers(d) {
			return d.Name + " does not report its UUID, and only the Node says that this is its BareMetalHost; " +
				"list the BMC in the device file"
		}
		if !d.saysOn() {
			return d.Name + " does not say On"
		}
	}
	return ""
}

// forgetOldDrill drops the result of a drill once its order can no longer start another.
func (m *machine) forgetOldDrill() {
	if m.record.Drill.Stage == "" {
		return
	}
	old := m.record.Drill.Began.Add(LongestDrill + 2*longestOrderAge)
	m.requeueAt(old)
	if !m.now().Before(old) {
		m.record.Drill = records.DrillProgress{}
	}
}
