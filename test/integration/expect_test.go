package integration

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

const clock = "15:04:05.000"

// anyName in place of a name means all objects of the kind.
const anyName = ""

// observed states expectations about the record of one kind of object. The time of a version is never
// before its write, so lower bounds on it are exact.
type observed[T recorder.Object] struct {
	t *testing.T
	*recorder.History[T]
}

// ever waits for the first matching version, which may lie in the past.
func (o observed[T]) ever(name string, matches func(T) bool) recorder.Version[T] {
	o.t.Helper()
	return o.since(time.Time{}, name, matches)
}

// since waits for the first matching version that is seen at or after a time.
func (o observed[T]) since(since time.Time, name string, matches func(T) bool) recorder.Version[T] {
	o.t.Helper()
	version, err := o.Wait(patiently(o.t), name, since, matches)
	must(o.t, err)
	return version
}

// becomes waits until the newest version matches.
func (o observed[T]) becomes(name string, matches func(T) bool) (latest recorder.Version[T]) {
	o.t.Helper()
	eventually(o.t, name+" is in the expected state", func() (found bool) {
		latest, found = o.Latest(name)
		return found && matches(latest.Object)
	})
	return latest
}

// never fails the test if any version so far matches.
func (o observed[T]) never(name string, matches func(T) bool) {
	o.t.Helper()
	o.neverSince(time.Time{}, name, matches)
}

// neverSince fails the test if any version seen at or after a time matches.
func (o observed[T]) neverSince(since time.Time, name string, matches func(T) bool) {
	o.t.Helper()
	if _, known := o.Latest(name); name != anyName && !known {
		o.t.Errorf("%s was never seen", name)
	}
	if version, found := o.First(name, since, matches); found {
		o.t.Errorf("at %s, %s was in a state that it must not be in", version.At.Format(clock), version.Object.GetName())
	}
}

// eventAbout matches the events of one object that have a reason.
func eventAbout(name, reason string) func(*corev1.Event) bool {
	return func(event *corev1.Event) bool { return event.InvolvedObject.Name == name && event.Reason == reason }
}

// patiently returns the context for one wait.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually waits until a statement holds.
func eventually(t *testing.T, statement string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not true after %s: %s", patience, statement)
		}
	}
}

// notBefore fails the test if something happened less than least after from.
func notBefore(t *testing.T, what string, at, from time.Time, least time.Duration) {
	t.Helper()
	if took := at.Sub(from); took < least {
		t.Errorf("%s came %s after %s, want at least %s", what, took.Round(time.Millisecond), from.Format(clock), least)
	}
}

// notAfter fails the test if something happened more than most after from.
func notAfter(t *testing.T, what string, at, from time.Time, most time.Duration) {
	t.Helper()
	if took := at.Sub(from); took > most {
		t.Errorf("%s came %s after %s, want at most %s", what, took.Round(time.Millisecond), from.Format(clock), most)
	}
}

// onTime fails the test unless something happened at due after from, or within slack of that.
func onTime(t *testing.T, what string, at, from time.Time, due time.Duration) {
	t.Helper()
	notBefore(t, what, at, from, due)
	notAfter(t, what, at, from, due+slack)
}

// sleepUntil lets a scenario run until some time after from.
func sleepUntil(from time.Time, after time.Duration) { time.Sleep(time.Until(from.Add(after))) }

// expectEqual fails the test with the difference between two values.
func expectEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
