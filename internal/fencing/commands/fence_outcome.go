package commands

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// releaseTimeout outlasts the slowest answer of a fence device.
const releaseTimeout = time.Minute

// awaitRelease follows the leader until it has released each node, or has refused to.
func (o *Operator) awaitRelease(ctx context.Context, suspects []suspect) error {
	deadline := time.Now().Add(releaseTimeout)
	waiting := slices.Clone(suspects)
	var released []string
	failures := map[string]string{}
	var report *status.Report

	err := wait.PollUntilContextCancel(ctx, periodFor(suspects), true, func(ctx context.Context) (bool, error) {
		var err error
		report, err = o.Read(ctx)
		if err != nil {
			return false, err
		}
		record, err := o.readFencingRecord(ctx)
		if err != nil {
			return false, err
		}
		var stillWaiting []suspect
		for _, s := range waiting {
			name := s.node.Name
			failure, err := o.findFailure(ctx, s, record.Nodes[name])
			switch {
			case err != nil:
				return false, err
			case failure != "":
				failures[name] = failure
			case isReleased(report, name):
				released = append(released, name)
				deadline = time.Now().Add(releaseTimeout) // A large rack takes its time, and the leader is at work.
			case time.Now().After(deadline):
				failures[name] = "the leader has not finished in time, but still has your confirmation; see status"
			default:
				stillWaiting = append(stillWaiting, s)
			}
		}
		waiting = stillWaiting
		return len(waiting) == 0, nil
	})
	if len(released) > 0 {
		o.tellOfRelease(released, report)
	}
	return errors.Join(err, errNotFenced(failures))
}

func isReleased(report *status.Report, name string) bool {
	machine := report.Machine(name)
	return machine.Proof != "" && machine.Released && !machine.PodsLeft && report.VolumesReadable != nil
}

// findFailure says whether a heartbeat has ended a confirmation, or the leader has refused it. It returns "" if neither.
func (o *Operator) findFailure(ctx context.Context, s suspect, record records.FencedNode) (string, error) {
	seen, err := o.look(ctx, s.node.Name)
	switch {
	case apierrors.IsNotFound(err):
		return "its Node was deleted", nil
	case err != nil:
		return "", err
	case !s.confirmation.Stands(seen.node, seen.lease):
		return "it is heard again, so it is not off; see history for any pods that were deleted meanwhile", nil
	case record.Confirmation.ID == s.confirmation.ID && record.Refused != "":
		return record.Refused + "; if you are sure that the machine is off, add --force", nil
	}
	return "", nil
}

func (o *Operator) tellOfRelease(names []string, report *status.Report) {
	slices.Sort(names)
	o.Say("Fenced: " + table.Some(names, namesInLine) + ". The pods can now start elsewhere.")
	if report != nil && report.VolumesReadable != nil && !*report.VolumesReadable {
		o.Warn("the manager lacks fencing's role, so it cannot tell when a node is empty, and leaves the " +
			"out-of-service taint on: apply manifests/rbac-fencing.yaml")
		return
	}
	o.Say("The out-of-service taint comes off by itself once a node is back, and its old volumes are detached.")
}

// errNotFenced names each kind of failure once. It returns nil if there is none.
func errNotFenced(failures map[string]string) error {
	if len(failures) == 0 {
		return nil
	}
	byGist := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		gist := table.Gist(failures[name], name)
		byGist[gist] = append(byGist[gist], name)
	}
	var parts []string
	for _, names := range byGist {
		why := failures[names[0]]
		if slices.ContainsFunc(names, func(name string) bool { return failures[name] != why }) {
			why = table.Example(why)
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", table.Some(names, namesInLine), why))
	}
	slices.Sort(parts)
	return errors.New("not fenced: " + strings.Join(parts, "; "))
}
