// Package script drives the simulator from a few lines of text. The language is
// described in internal/sim/testdata/scenarios/README.md.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// Script is a cluster and what happens to it.
type Script struct {
	Config   sim.Config
	replicas int
	// shown are the topics that the timeline keeps.
	shown []sim.Topic
	setup []step
	steps []step
	end   time.Duration

	// What has been declared so far, so that a misspelt name is an error.
	machines []sim.Spec
	pods     map[string]declaredPod
	backedUp bool
}

type declaredPod struct {
	sim.PodSpec
	node string
}

// stage is the state of one run.
type stage struct {
	*sim.World
	fencingStage
	backup *sim.Backup
}

// An act is what a line does. It returns what undoes it, if its verb takes "for".
type act func(*stage) (undo func())

type step struct {
	at time.Duration
	// lasts is negative for a step that is never undone.
	lasts time.Duration
	do    act
}

// Parse reads a script. An error names the first bad line.
func Parse(text string) (*Script, error) {
	s := &Script{
		Config: sim.Defaults(), replicas: 1, end: -1, pods: map[string]declaredPod{},
		shown: []sim.Topic{sim.Writes, sim.Kubelets, sim.Samples},
	}
	for i, source := range strings.Split(text, "\n") {
		source, _, _ = strings.Cut(source, "#")
		if words := strings.Fields(source); len(words) > 0 {
			if err := s.parseLine(words); err != nil {
				return nil, fmt.Errorf("line %d, %q: %w", i+1, strings.Join(words, " "), err)
			}
		}
	}
	if s.end < 0 {
		return nil, errors.New(`the script needs a last line such as "10m end"`)
	}
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s, nil
}

func (s *Script) parseLine(words []string) error {
	l := &line{script: s, words: words, lasts: -1}
	timed := words[0][0] >= '0' && words[0][0] <= '9'
	if timed {
		l.at = l.duration(l.next("a time"))
	}
	name := l.next("a verb")
	verb, known := verbs[name]
	switch {
	case l.err != nil:
		return l.err
	case !known:
		return fmt.Errorf("unknown verb %q; want one of %s", name, keys(verbs))
	case s.end >= 0:
		return errors.New(`nothing may follow "end"`)
	case timed && verb.setupOnly:
		return fmt.Errorf("%s holds for the whole run, and takes no time", name)
	}
	period, count := l.repetition()
	if text, ok := l.clause("for"); ok {
		l.lasts = l.duration(text)
	}
	switch {
	case l.lasts >= 0 && verb.span == instant:
		l.fail(`%s takes no "for"`, name)
	case l.lasts < 0 && verb.span == bounded:
		l.fail(`%s needs "for DURATION"`, name)
	case count > 1 && !timed:
		l.fail("only a line with a time can be repeated")
	}
	do := verb.parse(l)
	if len(l.words) > 0 {
		l.fail("%s does not take %q", name, l.words[0])
	}
	switch {
	case l.err != nil || do == nil:
	case timed:
		for i := range count {
			s.steps = append(s.steps, step{l.at + time.Duration(i)*period, l.lasts, do})
		}
	default:
		s.setup = append(s.setup, step{0, l.lasts, do})
	}
	return l.err
}

// Run plays the script in a new World and returns its timeline.
func (s *Script) Run() (sim.Timeline, error) { return s.RunIn(sim.New(s.Config)) }

// RunIn is Run in a World that the caller has made from Config, say to set its hooks.
func (s *Script) RunIn(w *sim.World) (sim.Timeline, error) {
	var timeline sim.Timeline
	st := &stage{World: w, fencingStage: newFencingStage(w)}
	for _, step := range s.setup {
		step.play(st)
	}
	w.Hooks.Noted = func(entry sim.Entry) {
		if slices.Contains(s.shown, entry.Topic) {
			timeline = append(timeline, entry)
		}
	}
	for range s.replicas {
		w.Start()
	}
	for _, step := range s.steps {
		if err := w.Run(step.at - w.Elapsed()); err != nil {
			return timeline, err
		}
		step.play(st)
	}
	err := w.Run(s.end - w.Elapsed())
	return timeline, err
}

func (s step) play(st *stage) {
	if undo := s.do(st); undo != nil && s.lasts >= 0 {
		st.After(s.lasts, undo)
	}
}

// keys lists a table's words for an error message.
func keys[V any](table map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}
