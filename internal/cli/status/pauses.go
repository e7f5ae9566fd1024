package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// confirmWait is longer than a leader ever goes without reading the pauses.
const confirmWait = 15 * time.Second

// addPauses shows the pauses as they are recorded, which also holds for whoever leads next.
func (r *Reader) addPauses(ctx context.Context, report *Report) error {
	var pause records.Pause
	switch record, err := r.record(ctx, r.Home.PauseName()); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("reading the pause record: %w", err)
	default:
		pause, err = records.ReadPause(record, report.Now)
		report.warnOnce(err)
	}
	report.Holds = slices.DeleteFunc(report.Holds, isPause)
	if pause.Active(report.Now) {
		report.Holds = slices.Insert(report.Holds, 0, *pause.Hold())
	}
	// The right to read this one is optional. Without it, the leader's word stands.
	if record, err := r.record(ctx, r.Home.ScopedPausesName()); err == nil {
		report.ScopedPauses, err = records.ReadScopedPauses(record, report.Now)
		report.warnOnce(err)
	}
	report.ScopedPauses = slices.DeleteFunc(report.ScopedPauses, func(p records.ScopedPause) bool { return !p.Active(report.Now) })
	if len(report.ScopedPauses) > 0 && report.recorded && !report.ReadsScopedPauses {
		report.warnOnce(errors.New("the leader does not read the scoped pauses, and may ignore them; apply manifests/rbac-policies.yaml"))
	}
	return nil
}

func (r *Report) warnOnce(problem error) {
	if problem != nil && !slices.Contains(r.Warnings, problem.Error()) {
		r.Warnings = append(r.Warnings, problem.Error())
	}
}

func isPause(hold records.Hold) bool { return hold.Cause == records.Paused }

// AwaitPause waits until the leader's record shows the given pause, or none.
func (r *Reader) AwaitPause(ctx context.Context, wanted records.Pause) error {
	return r.awaitLeader(ctx, func(report *Report) bool {
		i := slices.IndexFunc(report.Holds, isPause)
		if !wanted.Active(report.Now) {
			return i < 0
		}
		return i >= 0 && report.Holds[i].Until.Equal(wanted.Until)
	})
}

// AwaitScopedPauses waits until the leader's record shows the given pauses, and none for the scopes of those that are over.
func (r *Reader) AwaitScopedPauses(ctx context.Context, wanted []records.ScopedPause) error {
	return r.awaitLeader(ctx, func(report *Report) bool {
		return !slices.ContainsFunc(wanted, func(p records.ScopedPause) bool {
			i := slices.IndexFunc(report.ScopedPauses, p.SameScope)
			return p.Active(report.Now) != (i >= 0) || i >= 0 && !report.ScopedPauses[i].Until.Equal(p.Until)
		})
	})
}

// AwaitScopedPausesRead fails if the leader, or else the last one, does not read their record. A right that
// was just granted takes the leader a moment to find.
func (r *Reader) AwaitScopedPausesRead(ctx context.Context) error {
	err := poll(ctx, confirmWait, func() (bool, error) {
		report, err := r.readLeader(ctx)
		if err == nil && !report.Leading && !report.ReadsScopedPauses && report.Settings != (records.Settings{}) {
			err = errGaveUp
		}
		return err == nil && (report.ReadsScopedPauses || !report.Leading), err
	})
	if errors.Is(err, errGaveUp) {
		return fmt.Errorf("the manager does not read ConfigMap %s/%s", r.Home.Namespace, r.Home.ScopedPausesName())
	}
	return err
}

func (r *Reader) awaitLeader(ctx context.Context, shows func(*Report) bool) error {
	err := poll(ctx, confirmWait, func() (bool, error) {
		report, err := r.readLeader(ctx)
		if err == nil && !report.Leading {
			err = errors.New("no manager is leading; the next leader will read the record before it acts")
		}
		return err == nil && report.recorded && shows(report), err
	})
	if errors.Is(err, errGaveUp) {
		return fmt.Errorf("the leader's status has not shown the change within %v; see the status command", confirmWait)
	}
	return err
}

// Caller returns the name of whoever runs the command; "" if the API server will not say, as before Kubernetes 1.28.
func (r *Reader) Caller(ctx context.Context) string {
	review, err := r.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%.*s", records.LongestName, review.Status.UserInfo.Username)
}
