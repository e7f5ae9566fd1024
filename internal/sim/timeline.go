package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Topic is the kind of an Entry.
type Topic string

// The topics.
const (
	// Writes are the manager's changes to nodes and pods, and Events its events.
	Writes Topic = "writes"
	Events Topic = "events"
	// Kubelets are the kubelets' changes to nodes.
	Kubelets Topic = "kubelets"
	// Pods are the changes to pods by kubelets and the garbage collector.
	Pods Topic = "pods"
	// Edits are the caller's changes to nodes and pods.
	Edits Topic = "edits"
	// BuiltIn are the changes to nodes and pods by the controllers that the manager replaces.
	BuiltIn Topic = "built-in"
	// Failures are the manager's requests that did not succeed.
	Failures Topic = "failures"
	// Watches are the manager's repairs of its watches.
	Watches Topic = "watches"
	// Replicas are changes of leader, and exits.
	Replicas Topic = "replicas"
	// Policies are the statuses that the manager gives them.
	Policies Topic = "policies"
	// Samples are what NoteStatus found.
	Samples Topic = "samples"
)

// Topics lists every Topic.
var Topics = []Topic{
	Writes, Events, Kubelets, Pods, Edits, BuiltIn, Failures, Watches, Replicas, Policies, Samples,
}

// Entry is one thing that happened.
type Entry struct {
	At            time.Duration
	Topic         Topic
	Subject, Text string
}

// wholeCluster is the subject of an Entry that is about no one object.
const wholeCluster = "cluster"

func nameOrCluster(name string) string {
	if name == "" {
		return wholeCluster
	}
	return name
}

// Note adds an entry to the timeline.
func (w *World) Note(topic Topic, subject string, words ...string) {
	w.note(topic, subject, words...)
}

func (w *World) note(topic Topic, subject string, words ...string) {
	if w.Hooks.Noted != nil {
		w.Hooks.Noted(Entry{At: w.elapsed, Topic: topic, Subject: subject, Text: strings.Join(words, " ")})
	}
}

// Timeline is what happened in a run.
type Timeline []Entry

// sorted orders the entries of each instant by subject, since the order in which they came means nothing.
func (t Timeline) sorted() Timeline {
	return slices.SortedFunc(slices.Values(t), func(a, b Entry) int {
		return cmp.Or(
			cmp.Compare(a.At, b.At),
			// The shorter name goes first, which puts a-2 before a-10.
			cmp.Compare(len(a.Subject), len(b.Subject)),
			cmp.Compare(a.Subject, b.Subject),
			cmp.Compare(a.Topic, b.Topic),
			cmp.Compare(a.Text, b.Text),
		)
	})
}

// Exact returns one line for each entry, with its time in seconds to the millisecond.
func (t Timeline) Exact() string {
	var text strings.Builder
	for _, e := range t.sorted() {
		milliseconds := e.At.Milliseconds()
		fmt.Fprintf(&text, "%d.%03d %s %s: %s\n", milliseconds/1000, milliseconds%1000, e.Topic, e.Subject, e.Text)
	}
	return text.String()
}

// briefPrecision is that of the times in a brief timeline.
const briefPrecision = 100 * time.Millisecond

// Brief is for people: times are cut to a tenth of a second, and subjects to which
// the same happens within one share a line.
func (t Timeline) Brief() string {
	type line struct {
		at   time.Duration
		text string
	}
	var lines []line
	subjects := map[line][]string{}
	for _, e := range t.sorted() {
		l := line{at: e.At.Truncate(briefPrecision), text: e.Text}
		if subjects[l] == nil {
			lines = append(lines, l)
		}
		subjects[l] = append(subjects[l], e.Subject)
	}
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%-8v %s: %s\n", l.at, abridge(subjects[l]), l.text)
	}
	return text.String()
}

// abridge lists names, and of a long list only the first, the last and the count.
func abridge(names []string) string {
	const mostNames = 5
	if len(names) > mostNames {
		return fmt.Sprintf("%s .. %s (%d)", names[0], names[len(names)-1], len(names))
	}
	return strings.Join(names, " ")
}
