package commands

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

const (
	// MostNodesToFence keeps one command's orders well inside their ConfigMap.
	MostNodesToFence = 500
	// LongestFenceReason is in bytes. Each node's order has a copy of the reason.
	LongestFenceReason = 200

	// usualInterval stands in for that of a node whose Lease does not say.
	usualInterval = 10 * time.Second
	namesInLine   = 5
)

// FenceRequest is what an operator says to the command fence.
type FenceRequest struct {
	Nodes  []string
	Reason string
	// Force overrides a device that says On, and a kubelet that answers.
	Force bool
}

// suspect is a node that the operator takes to be off.
type suspect struct {
	sighting
	confirmation records.Confirmation
}

// ConfirmOff gives an operator's confirmation that some machines are off. If one of them is heard, it confirms none.
// It returns nil only once all are released.
func (o *Operator) ConfirmOff(ctx context.Context, request FenceRequest) error {
	suspects, err := o.lookAtAll(ctx, request)
	if err != nil {
		return err
	}
	report, err := o.readLeader(ctx)
	if err != nil {
		return err
	}
	if err := o.ensureSilent(ctx, suspects, report); err != nil {
		return err
	}
	if err := o.listPods(ctx, request.Nodes, report, "will"); err != nil {
		return err
	}
	err = o.editOrders(ctx, func(orders records.Orders) {
		for _, s := range suspects {
			orders.Confirmations[s.node.Name] = s.confirmation
		}
	})
	if err != nil {
		return err
	}
	o.Say("Recorded as off, until a heartbeat says otherwise: " + table.Some(request.Nodes, namesInLine) + ".")
	return o.awaitRelease(ctx, suspects)
}

func (o *Operator) lookAtAll(ctx context.Context, request FenceRequest) ([]suspect, error) {
	var suspects []suspect
	caller := o.Caller(ctx)
	for _, name := range request.Nodes {
		seen, err := o.look(ctx, name)
		if err != nil {
			return nil, err
		}
		confirmation := records.Confirmation{
			Order:             o.newOrder(caller, seen.node),
			LastHeartbeatTime: seen.node.Heartbeat,
			Reason:            request.Reason,
			Force:             request.Force,
		}
		if seen.lease != nil {
			confirmation.LeaseRenewTime = seen.lease.Renewed
		}
		suspects = append(suspects, suspect{sighting: seen, confirmation: confirmation})
	}
	return suspects, nil
}

// silenceNeeded is two of the node's renewal intervals.
func (s suspect) silenceNeeded() time.Duration {
	if s.lease != nil && s.lease.Interval > 0 {
		return 2 * s.lease.Interval
	}
	return 2 * usualInterval
}

// silence is whether a node has been silent for long enough.
type silence int

const (
	inDoubt silence = iota
	silent
	heard
)

// judgeSilence has two sources: the node's own timestamps, whose clock may be wrong, and the leader's status, which
// may be old. Unless they agree, the silence is in doubt.
func (s suspect) judgeSilence(report *status.Report) silence {
	needed := s.silenceNeeded()
	age := report.Now.Sub(kube.Later(s.confirmation.LeaseRenewTime, s.confirmation.LastHeartbeatTime))
	leaderSaysSilent := slices.ContainsFunc(report.Nodes, func(n records.TroubledNode) bool {
		return n.Name == s.node.Name && !n.SilentSince.IsZero() && report.Now.Sub(n.SilentSince) >= needed
	})
	switch {
	case age >= needed && leaderSaysSilent:
		return silent
	case age.Abs() < needed && !leaderSaysSilent:
		return heard
	}
	return inDoubt
}

// ensureSilent listens for itself to the nodes whose silence is in doubt.
func (o *Operator) ensureSilent(ctx context.Context, suspects []suspect, report *status.Report) error {
	var alive []string
	var doubtful []suspect
	var longest time.Duration
	for _, s := range suspects {
		switch s.judgeSilence(report) {
		case heard:
			alive = append(alive, s.node.Name)
		case inDoubt:
			doubtful = append(doubtful, s)
			longest = max(longest, s.silenceNeeded())
		}
	}
	if len(alive) > 0 {
		return errStillHeard(alive...)
	}
	if len(doubtful) == 0 {
		return nil
	}

	o.Say(fmt.Sprintf("Listening for a heartbeat for %v.", longest))
	end := time.Now().Add(longest)
	return wait.PollUntilContextCancel(ctx, periodFor(doubtful), true, func(ctx context.Context) (bool, error) {
		over := time.Now().After(end)
		for _, s := range doubtful {
			again, err := o.look(ctx, s.node.Name)
			if err != nil {
				return false, err
			}
			if !s.confirmation.Stands(again.node, again.lease) {
				return false, errStillHeard(s.node.Name)
			}
		}
		return over, nil
	})
}

// periodFor slows a poll down with the number of nodes, since each costs two requests in a round.
func periodFor(suspects []suspect) time.Duration {
	const perNode = 20 * time.Millisecond
	return max(pollPeriod, time.Duration(len(suspects))*perNode)
}

func errStillHeard(names ...string) error {
	return fmt.Errorf("nothing is done: %s sent a heartbeat a moment ago; a node must first miss two, which usually takes 20s",
		table.Some(names, namesInLine))
}
