package fencing

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/reachability"
)

// How often a node's devices are asked.
const (
	eagerPeriod   = 2 * time.Second
	patientPeriod = 30 * time.Second
	routinePeriod = 10 * time.Minute
	// eagerFor is how long they are asked eagerly once a renewal is missed.
	eagerFor = 2 * time.Minute
)

// askDevices has the devices asked if that is due. It is the last step, since the others may need a fresh answer.
func (m *machine) askDevices(identity identity) {
	if len(m.devices) == 0 || m.asking.inFlight {
		return
	}
	if m.Monitor.Blind() {
		m.requeueAt(m.now().Add(reachability.EagerPeriod))
		return
	}
	period, queue := m.askingPace(identity)
	justMissed := m.missed() && m.asking.sent.Before(m.missedSince())
	justMissed = justMissed || m.witnessesMissIt() && m.asking.sent.Before(m.watchdog.missedSince)
	neverAsked := slices.ContainsFunc(m.devices, func(d *device) bool { return d.answer.State == "" })
	due := m.asking.sent.Add(period)
	if justMissed {
		queue = m.queues.urgent
	} else if !neverAsked && m.now().Before(due) {
		m.requeueAt(due)
		return
	}
	m.asking.enqueue(queue, m.Monitor, m.askJob)
}

// askingPace returns how often the devices are asked, and from which queue.
func (m *machine) askingPace(identity identity) (time.Duration, *jobQueue) {
	switching := m.record.PowerOff.Stage == records.Intended || rebootMayHaveItOff(m.record.Repair)
	if switching || m.record.Drill.Stage.Running() {
		return eagerPeriod, m.queues.urgent
	}
	failing := slices.ContainsFunc(m.devices, func(d *device) bool { return d.answer.Err != nil })
	newlyMissed := m.missed() && m.now().Sub(m.missedSince()) < eagerFor
	newlyMissed = newlyMissed || m.witnessesMissIt() && m.now().Sub(m.watchdog.missedSince) < eagerFor
	switch {
	case failing && newlyMissed:
		return eagerPeriod, m.queues.failing
	case failing:
		return patientPeriod, m.queues.failing
	case newlyMissed || m.needs.freshAnswer:
		return eagerPeriod, m.queues.urgent
	case m.missed() || identity.flaw == records.Miswired || m.powerState() != power.On:
		return patientPeriod, m.queues.routine
	}
	return routinePeriod, m.queues.routine
}

func (m *machine) askJob() *engine.Job {
	devices := m.wiredDevices()
	var answers []power.Answer
	return &engine.Job{
		Name: JobAskPower,
		Node: m.name,
		Do: func(ctx context.Context) error {
			answers = m.backend.AskPower(ctx, m.name, devices)
			return nil
		},
		Done: func(err error) {
			m.asking.done(m.now())
			for _, d := range m.devices {
				m.takeAnswer(d, answerOf(d, answers, err))
			}
			m.Enqueue(m.name)
		},
	}
}

// answerOf picks a device's answer from those of all. The file may have changed since they were asked.
func answerOf(d *device, answers []power.Answer, err error) power.Answer {
	i := slices.IndexFunc(answers, func(answer power.Answer) bool { return answer.Device.ID == d.ID })
	if i >= 0 && err == nil {
		return answers[i]
	}
	if err == nil {
		err = errors.New("its entry in the device file has just changed")
	}
	return power.Answer{Device: d.Device, State: power.Unknown, Err: err}
}

func (m *machine) takeAnswer(d *device, answer power.Answer) {
	if answer.Err != nil && d.answer.Err == nil {
		m.report(deviceFails, d.Name+": "+answer.Err.Error())
	}
	answer.UUID = m.uuids.likelyReading(answer)
	uuidBefore := d.uuid
	d.take(answer, m.asking.asked, m.now())
	if d.uuid == uuidBefore || m.store.record.Devices[d.ID].Miswired != "" {
		return
	}
	if found := m.identifier().identify(d); found.flaw == records.Miswired {
		m.report(deviceMiswired, d.Name+" "+found.detail)
	}
}

// kubeletProbe is the handshakes with a node's kubelet.
type kubeletProbe struct {
	probe
	// answers says how the latest ended.
	answers bool
}

// tryKubelet has the kubelet tried, unless that was done within a period.
func (m *machine) tryKubelet(period time.Duration) {
	if due := m.kubelet.sent.Add(period); m.now().Before(due) {
		m.requeueAt(due)
		return
	}
	m.kubelet.enqueue(m.queues.kubelets, m.Monitor, m.kubeletJob)
}

func (m *machine) kubeletJob() *engine.Job {
	node := m.node.Object
	var answers bool
	return &engine.Job{
		Name: JobTryKubelet,
		Node: m.name,
		Do: func(ctx context.Context) error {
			answers = node.Kubelet.IsValid() && m.backend.KubeletAnswers(ctx, node)
			return nil
		},
		Done: func(error) {
			m.kubelet.done(m.now())
			m.kubelet.answers = answers
			m.Enqueue(m.name)
		},
	}
}
