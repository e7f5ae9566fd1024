package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

// anyName in place of a name means all objects of the kind.
const anyName = ""

// observed states expectations about the record of one kind of object. The time of a version is never
// before its write, so lower bounds on it are exact.
type observed[T recorder.Object] struct {
	*recorder.History[T]
	t *testing.T
	// kind and describe put an object into words for a failure message.
	kind     string
	describe func(T) string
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
	if err != nil {
		o.t.Fatalf("after %s, %v", patience, o.notReached(name))
	}
	return version
}

// becomes waits until the newest version matches.
func (o observed[T]) becomes(name string, matches func(T) bool) recorder.Version[T] {
	o.t.Helper()
	var matching recorder.Version[T]
	retryUntilNil(o.t, func() error {
		latest, found := o.Latest(name)
		if !found || !matches(latest.Object) {
			return o.notReached(name)
		}
		matching = latest
		return nil
	})
	return matching
}

// never fails the test if any version so far matches.
func (o observed[T]) never(name string, matches func(T) bool) {
	o.t.Helper()
	o.neverSince(time.Time{}, name, matches)
}

// neverSince fails the test if any version seen at or after a time matches.
func (o observed[T]) neverSince(since time.Time, name string, matches func(T) bool) {
	o.t.Helper()
	_, known := o.Latest(name)
	if name != anyName && !known {
		o.t.Errorf("%s %s was never seen, so this expectation proves nothing", o.kind, name)
	}
	version, found := o.First(name, since, matches)
	if found {
		o.t.Errorf("at %s, %s %s was in a state that it must not be in: %s",
			version.At.Format(clock), o.kind, version.Object.GetName(), o.describe(version.Object))
	}
}

// notReached says what state an object is in, or all objects are, instead of the awaited one.
func (o observed[T]) notReached(name string) error {
	states := map[string]string{}
	for _, version := range o.All() {
		if name == anyName || name == version.Object.GetName() {
			states[version.Object.GetName()] = o.describe(version.Object)
		}
	}
	var lines strings.Builder
	for _, seen := range slices.Sorted(maps.Keys(states)) {
		fmt.Fprintf(&lines, "\n%s: %s", seen, states[seen])
	}
	if name == anyName {
		return fmt.Errorf("none of %d %ss is in the awaited state%s", len(states), o.kind, &lines)
	}
	if len(states) == 0 {
		return fmt.Errorf("%s %s was never seen", o.kind, name)
	}
	return fmt.Errorf("%s %s is not in the awaited state%s", o.kind, name, &lines)
}

func describeNode(node *corev1.Node) string {
	var conditions []string
	for _, condition := range node.Status.Conditions {
		conditions = append(conditions, fmt.Sprintf("%s=%s", condition.Type, condition.Status))
	}
	return fmt.Sprintf("conditions %q, taints %q", conditions, taintsOf(node))
}

func describePod(pod *corev1.Pod) string {
	var conditions []string
	for _, condition := range pod.Status.Conditions {
		conditions = append(conditions, fmt.Sprintf("%s=%s", condition.Type, condition.Status))
	}
	return fmt.Sprintf("on %q, conditions %q, terminating: %t", pod.Spec.NodeName, conditions, objects.Terminating(pod))
}

func describeEvent(event *corev1.Event) string {
	return fmt.Sprintf("%s about %s: %q", event.Reason, event.InvolvedObject.Name, event.Message)
}

// eventAbout matches the events of one object that have a reason.
func eventAbout(name, reason string) func(*corev1.Event) bool {
	return func(event *corev1.Event) bool { return event.InvolvedObject.Name == name && event.Reason == reason }
}

// heldEvent matches the EvictionHeld events of one node that name a cause.
func heldEvent(name, cause string) func(*corev1.Event) bool {
	return func(event *corev1.Event) bool {
		return eventAbout(name, "EvictionHeld")(event) && strings.Contains(event.Message, cause)
	}
}

// countEvents counts the matching events so far. An event that is repeated counts again.
func (c *cluster) countEvents(matches func(*corev1.Event) bool) int {
	count := 0
	for _, version := range c.events.All() {
		if matches(version.Object) {
			count++
		}
	}
	return count
}
