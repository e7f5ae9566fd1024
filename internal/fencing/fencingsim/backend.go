package fencingsim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

var (
	errNoAnswer = errors.New("no answer")
	errConflict = errors.New("conflict")
)

// backend implements fencing.Backend for one replica.
type backend struct {
	*Rack
	process sim.Process
}

func (b backend) AskPower(_ context.Context, node string, _ []power.Device) []power.Answer {
	s := b.supplies[node]
	var answers []power.Answer
	for feed, device := range s.devices {
		answers = append(answers, s.answer(feed, device))
	}
	return answers
}

func (s *supply) answer(feed int, device power.Device) power.Answer {
	if s.trouble == Dark || feed >= len(s.reaches.feeds) {
		return power.Answer{Device: device, State: power.Unknown, Err: errNoAnswer}
	}
	answer := power.Answer{Device: device}
	switch on := s.reaches.feeds[feed]; {
	case on && s.trouble == Starting, !on && s.trouble == Stuck:
		answer.State = power.Changing
	case on && s.trouble != Lying:
		answer.State = power.On
	default:
		answer.State = power.Off
	}
	if s.trouble == Booting {
		answer.BootStage = "MemoryInitializationStarted"
	}
	if s.TellsUUID {
		answer.UUID = s.reaches.machine.UUID()
	}
	return answer
}

func (b backend) SwitchPower(ctx context.Context, node string, _ []power.Device, state power.State) error {
	s := b.supplies[node]
	if s.trouble == Dark || ctx.Err() != nil || !b.process.MayAct() {
		return errNoAnswer
	}
	if state == power.Shutdown {
		return b.shutDown(s)
	}
	b.world.Note(sim.Writes, node, "switched", strings.ToLower(string(state)))
	if s.trouble != Deaf {
		b.SetFeeds(s.reaches.machine, len(s.devices), state == power.On, bootTime)
	}
	return nil
}

func (b backend) LiftHold(_ context.Context, node string, _ []power.Device) error {
	if !b.world.TakesWrites() || !b.process.MayAct() {
		return errNoAnswer
	}
	b.world.Note(sim.Writes, node, "host", "no longer held")
	b.supplies[node].Held = false
	b.deliverWiring()
	return nil
}

func (b backend) KubeletAnswers(_ context.Context, node *kube.Node) bool {
	return b.world.Machine(node.Name).KubeletAnswers()
}

func (b backend) ReadRecord(context.Context) (*records.Fencing, error) {
	if !b.world.Reachable() {
		return nil, errNoAnswer
	}
	return b.record, nil
}

func (b backend) WriteRecord(_ context.Context, record *records.Fencing) (string, error) {
	if !b.world.TakesWrites() {
		return "", errNoAnswer
	}
	before := cmp.Or(b.record, &records.Fencing{})
	if record.ResourceVersion != before.ResourceVersion {
		return "", errConflict
	}
	stored := *record
	version, _ := strconv.Atoi(before.ResourceVersion)
	stored.ResourceVersion = strconv.Itoa(version + 1)
	b.record = &stored
	b.noteChanges(before, &stored)
	return stored.ResourceVersion, nil
}

func (b backend) ReadOrders(context.Context) (records.Orders, error) {
	if !b.world.Reachable() {
		return records.Orders{}, errNoAnswer
	}
	return b.orders, nil
}

func (b backend) ListAttachments(context.Context, []string) (map[string][]string, error) {
	if !b.world.Reachable() {
		return nil, errNoAnswer
	}
	return maps.Clone(b.attached), nil
}

// noteChanges puts a write of the fencing record into the timeline.
func (r *Rack) noteChanges(before, after *records.Fencing) {
	note := func(node, what, was, is string) {
		if was != is {
			r.world.Note(sim.Writes, node, what+"="+cmp.Or(is, "none"))
		}
	}
	for node := range sets.KeySet(before.Nodes).Union(sets.KeySet(after.Nodes)) {
		was, is := before.Nodes[node], after.Nodes[node]
		note(node, "power-off", string(was.PowerOff.Stage), string(is.PowerOff.Stage))
		note(node, "drill", describeDrill(was.Drill), describeDrill(is.Drill))
		note(node, "refused", was.Refused, is.Refused)
		note(node, "repair", describeRepair(was.Repair), describeRepair(is.Repair))
		note(node, "refusal", was.RepairAnswer.Refusal, is.RepairAnswer.Refusal)
	}
	for id := range sets.KeySet(before.Devices).Union(sets.KeySet(after.Devices)) {
		node, _, _ := strings.Cut(id, "/")
		note(node, "miswired", before.Devices[id].Miswired, after.Devices[id].Miswired)
	}
}

func describeDrill(drill records.DrillProgress) string {
	if drill.Problem != "" && !drill.Stage.Running() {
		return string(drill.Stage) + ", as " + drill.Problem
	}
	return string(drill.Stage)
}

func describeRepair(repair records.RepairProgress) string {
	switch repair.Stage {
	case records.RepairInStep:
		return repair.Attempt.Title
	case records.RepairFailed:
		return "Failed, as " + repair.Problem
	}
	return string(repair.Stage)
}
