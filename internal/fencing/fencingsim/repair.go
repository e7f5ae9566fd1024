package fencingsim

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file is the model's part of the API server that only repairs use.

func (b backend) HandOver(context.Context) error {
	if !b.process.Resign() {
		return errors.New("no standby")
	}
	return nil
}

func (b backend) SetRepairCondition(_ context.Context, node *kube.Node, condition v1.NodeCondition) error {
	if !b.world.TakesWrites() {
		return errNoAnswer
	}
	m := b.world.Machine(node.Name)
	if condition.Type == "" {
		m.RemoveCondition(fencing.UnderRepair)
	} else {
		m.SetCondition(kube.Condition{Type: condition.Type, Status: condition.Status})
	}
	return nil
}

func (b backend) DeleteNode(_ context.Context, node *kube.Node) error {
	if !b.world.TakesWrites() || !b.process.MayAct() {
		return errNoAnswer
	}
	m := b.world.Machine(node.Name)
	if m.Node() != nil && m.Node().UID == node.UID {
		b.world.Note(sim.Writes, node.Name, "deleted")
		m.Delete()
	}
	return nil
}

func (backend) CheckStep(context.Context, policy.RepairStep) (string, error) { return "", nil }

func (b backend) CreateRemediation(_ context.Context, remediation records.Remediation) error {
	if !b.world.TakesWrites() || !b.process.MayAct() {
		return errNoAnswer
	}
	if b.remediations[remediation.Node].id != remediation.ID {
		b.remediations[remediation.Node] = remediationObject{id: remediation.ID}
		b.world.Note(sim.Writes, remediation.Node, "remediation created")
	}
	return nil
}

func (b backend) ReadRemediation(_ context.Context, remediation records.Remediation) (metav1.Condition, error) {
	if !b.world.Reachable() {
		return metav1.Condition{}, errNoAnswer
	}
	return metav1.Condition{Status: b.remediations[remediation.Node].succeeded, Reason: "Simulated"}, nil
}

func (b backend) StopRemediation(_ context.Context, remediation records.Remediation) error {
	if !b.world.TakesWrites() {
		return errNoAnswer
	}
	if b.remediations[remediation.Node].id == remediation.ID {
		b.world.Note(sim.Writes, remediation.Node, "remediation timed out")
	}
	return nil
}

func (b backend) DeleteRemediation(_ context.Context, remediation records.Remediation) error {
	if !b.world.TakesWrites() {
		return errNoAnswer
	}
	if b.remediations[remediation.Node].id == remediation.ID {
		delete(b.remediations, remediation.Node)
		b.world.Note(sim.Writes, remediation.Node, "remediation deleted")
	}
	return nil
}

// remediationObject is what a remediator would act on.
type remediationObject struct {
	id        string
	succeeded metav1.ConditionStatus
}

// EndRemediation has a remediator post its result on a machine's remediation, if there is one.
func (r *Rack) EndRemediation(m *sim.Machine, succeeded metav1.ConditionStatus) {
	if object, exists := r.remediations[m.Name]; exists {
		object.succeeded = succeeded
		r.remediations[m.Name] = object
	}
}

// OrderRepair writes the order of the repair command.
func (r *Rack) OrderRepair(m *sim.Machine, reset bool) {
	r.orders.Repairs = with(r.orders.Repairs, m.Name, records.RepairOrder{Order: r.newOrder(m), Reset: reset})
}

// shutDown is an orderly shutdown: the kubelet says so, and a little later the power goes.
func (b backend) shutDown(s *supply) error {
	const shutdownTime = 10 * time.Second
	if !s.TellsUUID {
		return power.ErrNoOrderlyShutdown
	}
	b.world.Note(sim.Writes, s.machine.Name, "asked to shut down")
	m := s.reaches.machine
	if s.trouble == Deaf || s.trouble == Stubborn || !m.Alive() {
		return nil
	}
	m.Report(func(h *sim.Health) { *h = sim.Health{ShuttingDown: true} })
	b.world.After(shutdownTime, func() {
		b.SetFeeds(m, len(s.devices), false, 0)
		m.Report(func(h *sim.Health) { *h = sim.Health{Ready: true} })
	})
	return nil
}
