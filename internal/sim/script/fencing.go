package script

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/fencingsim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file is fencing's part of the language.

// fencingStage is fencing's part of one run.
type fencingStage struct{ rack *fencingsim.Rack }

// newFencingStage runs the fencing controller only if the script has one of these verbs, so that all
// other scenarios show the drop-in alone.
func newFencingStage(w *sim.World, config sim.Config) fencingStage {
	if !config.Settings.HasDevices {
		return fencingStage{}
	}
	return fencingStage{rack: fencingsim.New(w)}
}

var jobNames = []string{
	fencing.JobAskPower, fencing.JobPowerOff, fencing.JobPowerOn, fencing.JobLiftHold,
	fencing.JobReadRecord, fencing.JobWriteRecord, fencing.JobListAttachments,
	fencing.JobRemediate, fencing.JobDeleteNode,
	fencing.JobAssignWatchdog, fencing.JobRevokeWatchdog, fencing.JobListRevoked,
}

var fencingVerbs = map[string]verb{
	"devices":     {parse: wire},
	"cut":         {parse: cut, span: open},
	"swap":        {parse: swap},
	"bmc":         {parse: deviceTrouble, span: open},
	"confirm-off": {parse: confirmOff},
	"drill":       {parse: drill},
	"repair":      {parse: orderRepair},
	"remediator":  {parse: endRemediation},
	"attach":      {parse: attach, span: open},
	"annotate":    {parse: annotate},
	"uuid":        {parse: setUUID},

	"watchdog":     {parse: addAgents},
	"isolate":      {parse: isolate, span: open},
	"stop-agent":   {parse: stopAgents, span: open},
	"freeze-agent": {parse: freezeAgents},
}

// rackAct is what a line does to one machine in the rack.
type rackAct func(*fencingsim.Rack, *sim.Machine)

// inRack is onMachines for acts that need the rack. undo may be nil.
func (l *line) inRack(names []string, do, undo rackAct) act {
	l.script.Config.Settings.HasDevices = true
	return func(st *stage) func() {
		onEach := onMachines(names, func(m *sim.Machine) { do(st.rack, m) }, func(m *sim.Machine) { undo(st.rack, m) })
		return onEach(st)
	}
}

func wire(l *line) act {
	names := l.nextNodes()
	isAgent := l.flag("agent")
	entry := fencingsim.Entry{
		Feeds:       l.count(l.option("feeds", "1")),
		Unlisted:    l.count(l.option("unlisted", "0")),
		TellsUUID:   !isAgent,
		Drilled:     l.flag("drilled"),
		TrustOff:    l.flag("trust-off") || !isAgent,
		Claimed:     l.flag("claimed"),
		Held:        l.flag("held"),
		NetworkOnly: l.flag("port"),
	}
	return l.inRack(names, func(r *fencingsim.Rack, m *sim.Machine) { r.Wire(m, entry) }, nil)
}

func cut(l *line) act {
	names := l.nextNodes()
	feeds := l.count(l.option("feeds", "8"))
	boot := l.duration(l.option("boot", "30s"))
	setting := func(on bool) rackAct {
		return func(r *fencingsim.Rack, m *sim.Machine) { r.SetFeeds(m, feeds, on, boot) }
	}
	return l.inRack(names, setting(false), setting(true))
}

func swap(l *line) act {
	names := l.nextNodes()
	if len(names) != 2 {
		l.fail("want two nodes")
	}
	return final(func(st *stage) { st.rack.SwapPlugs(st.Machine(names[0]), st.Machine(names[1])) })
}

func deviceTrouble(l *line) act {
	names := l.nextNodes()
	trouble := choose(l, "trouble", l.next("the trouble"), map[string]fencingsim.Trouble{
		"dark":     fencingsim.Dark,
		"deaf":     fencingsim.Deaf,
		"stuck":    fencingsim.Stuck,
		"starting": fencingsim.Starting,
		"stubborn": fencingsim.Stubborn,
		"booting":  fencingsim.Booting,
		"lying":    fencingsim.Lying,
	})
	setting := func(trouble fencingsim.Trouble) rackAct {
		return func(r *fencingsim.Rack, m *sim.Machine) { r.SetTrouble(m, trouble) }
	}
	return l.inRack(names, setting(trouble), setting(fencingsim.Sound))
}

func confirmOff(l *line) act {
	names := l.nextNodes()
	force := l.flag("force")
	return l.inRack(names, func(r *fencingsim.Rack, m *sim.Machine) { r.ConfirmOff(m, force) }, nil)
}

func drill(l *line) act { return l.inRack(l.nextNodes(), (*fencingsim.Rack).OrderDrill, nil) }

func orderRepair(l *line) act {
	names := l.nextNodes()
	reset := l.flag("reset")
	return l.inRack(names, func(r *fencingsim.Rack, m *sim.Machine) { r.OrderRepair(m, reset) }, nil)
}

func endRemediation(l *line) act {
	names := l.nextNodes()
	results := map[string]metav1.ConditionStatus{"succeeds": metav1.ConditionTrue, "fails": metav1.ConditionFalse}
	succeeded := choose(l, "result", l.next("the result"), results)
	return l.inRack(names, func(r *fencingsim.Rack, m *sim.Machine) { r.EndRemediation(m, succeeded) }, nil)
}

func attach(l *line) act {
	pod := l.pod(l.next("a pod"))
	setting := func(attached bool) rackAct {
		return func(r *fencingsim.Rack, m *sim.Machine) { r.Attach(m, pod.Name, attached) }
	}
	return l.inRack([]string{pod.node}, setting(true), setting(false))
}

// annotate takes a key, which gets our prefix unless it has one, and the rest of the line as the value.
func annotate(l *line) act {
	names := l.nextNodes()
	key := l.next("the key")
	if !strings.Contains(key, "/") {
		key = kube.AnnotationPrefix + key
	}
	change := map[string]string{key: strings.Join(l.words, " ")}
	l.words = nil
	return l.inRack(names, func(_ *fencingsim.Rack, m *sim.Machine) {
		m.Edit(func(n *kube.Node) { n.Annotations = kube.PatchAnnotations(n.Annotations, change) })
	}, nil)
}

func setUUID(l *line) act {
	names := l.nextNodes()
	id := l.next("the UUID")
	return onMachines(names, func(m *sim.Machine) { m.SetUUID(id) }, nil)
}
