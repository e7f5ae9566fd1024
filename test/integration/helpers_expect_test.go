package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// clock is the format of times in failure messages.
const clock = "15:04:05.000"

// must ends the test on an error.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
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
	retryUntilNil(t, func() error {
		if !holds() {
			return fmt.Errorf("it is still not true that %s", statement)
		}
		return nil
	})
}

// retryUntilNil repeats a check until it finds nothing wrong, or ends the test with the last thing that it found.
func retryUntilNil(t *testing.T, check func() error) {
	t.Helper()
	const shortestPause, longestPause = 25 * time.Millisecond, 500 * time.Millisecond
	deadline := time.Now().Add(patience)
	for {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s, %v", patience, err)
		}
		// A costly check, such as a run of a subcommand, must leave the CPU to what it waits for.
		pause := 4 * time.Since(began)
		time.Sleep(min(max(pause, shortestPause), longestPause))
	}
}

// nothingHappensFor gives a controller a stated time in which to do what it must not. The expectations that follow
// look back over that time. To wait for something that must happen, wait for its condition instead.
func nothingHappensFor(duration time.Duration) { time.Sleep(duration) }

// sleepUntil is nothingHappensFor, for a time that began earlier.
func sleepUntil(from time.Time, after time.Duration) { nothingHappensFor(time.Until(from.Add(after))) }

// notBefore fails the test if something happened less than least after from.
func notBefore(t *testing.T, what string, at, from time.Time, least time.Duration) {
	t.Helper()
	took := at.Sub(from)
	if took < least {
		t.Errorf("%s came too early: %s after %s, want at least %s",
			what, took.Round(time.Millisecond), from.Format(clock), least)
	}
}

// notAfter fails the test if something happened more than most after from.
func notAfter(t *testing.T, what string, at, from time.Time, most time.Duration) {
	t.Helper()
	took := at.Sub(from)
	if took > most {
		t.Errorf("%s came too late: %s after %s, want at most %s",
			what, took.Round(time.Millisecond), from.Format(clock), most)
	}
}

// onTime fails the test unless something happened at due after from, or within slack of that.
func onTime(t *testing.T, what string, at, from time.Time, due time.Duration) {
	t.Helper()
	notBefore(t, what, at, from, due)
	notAfter(t, what, at, from, due+slack)
}

// expectSpaced fails the test unless sorted times keep to one an interval, with no burst, from a time on.
func expectSpaced(t *testing.T, what string, times []time.Time, from time.Time, interval time.Duration) {
	t.Helper()
	for i, at := range times {
		notBefore(t, fmt.Sprintf("%s %d", what, i+1), at, from, time.Duration(i)*interval)
	}
}

// expectPaced is expectSpaced, and also fails the test if the times are slower than that.
func expectPaced(t *testing.T, what string, times []time.Time, from time.Time, interval time.Duration) {
	t.Helper()
	expectSpaced(t, what, times, from, interval)
	notAfter(t, "the last "+what, times[len(times)-1], from, time.Duration(len(times))*interval+slack)
}

// expectEqual fails the test with the difference between two values.
func expectEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	diff := cmp.Diff(want, got)
	if diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectMentions fails the test unless a text has all the parts.
func expectMentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	missing := missingFrom(text, parts)
	if len(missing) > 0 {
		t.Errorf("%q is missing from:\n%s", missing, text)
	}
}

// expectNoMention fails the test if a text has any of the parts.
func expectNoMention(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%s", part, text)
		}
	}
}

func missingFrom(text string, parts []string) []string {
	var missing []string
	for _, part := range parts {
		if !strings.Contains(text, part) {
			missing = append(missing, part)
		}
	}
	return missing
}

// sorted returns a sorted copy.
func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
