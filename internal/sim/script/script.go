// Package script drives the simulator from a few lines of text. The language is
// described in internal/sim/testdata/scenarios/README.md.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// unset stands for a time or a duration that the text does not give.
const unset time.Duration = -1

// Script is a cluster and what happens to it.
type Script struct {
	Config   sim.Config
	replicas int
	// shown are the topics that the timeline keeps.
	shown []sim.Topic
	// setup happens before the manager starts, and steps happen at their times.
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

// step is an act at a time.
type step struct {
	at time.Duration
	// lasts is unset for a step that is never undone.
	lasts time.Duration
	do    act
}

// Parse reads a script. An error names the first bad line.
func Parse(text string) (*Script, error) {
	s := &Script{
		Config:   sim.Defaults(),
		replicas: 1,
		shown:    []sim.Topic{sim.Writes, sim.Kubelets, sim.BuiltIn, sim.Samples},
		end:      unset,
		pods:     map[string]declaredPod{},
	}
	for i, source := range strings.Split(text, "\n") {
		code, _, _ := strings.Cut(source, "#")
		words := strings.Fields(code)
		if len(words) == 0 {
			continue
		}
		if err := s.parseLine(slices.Clone(words)); err != nil {
			return nil, fmt.Errorf("line %d, %q: %w", i+1, strings.Join(words, " "), err)
		}
	}
	if s.end == unset {
		return nil, errors.New(`the script needs a last line such as "10m end"`)
	}
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s, nil
}

// parseLine reads "[TIME] VERB ARGUMENTS [for DURATION] [every PERIOD times COUNT]", and adds its steps.
func (s *Script) parseLine(words []string) error {
	l := &line{script: s, words: words, lasts: unset}
	timed := unicode.IsDigit(rune(words[0][0]))
	if timed {
		l.at = l.duration(l.next("a time"))
	}
	name := l.next("a verb")
	verb := choose(l, "verb", name, verbs)
	if s.end != unset {
		l.fail(`nothing may follow "end"`)
	}
	if timed && verb.setupOnly {
		l.fail("%s holds for the whole run, and takes no time", name)
	}
	period, count := l.repetition()
	l.takeSpan(name, verb.span)
	if count > 1 && !timed {
		l.fail("only a line with a time can be repeated")
	}
	if l.err != nil {
		return l.err
	}

	do := verb.parse(l)
	if len(l.words) > 0 {
		l.fail("%s does not take %q", name, l.words[0])
	}
	if l.err != nil || do == nil {
		return l.err
	}

	if !timed {
		s.setup = append(s.setup, step{lasts: l.lasts, do: do})
		return nil
	}
	for i := range count {
		s.steps = append(s.steps, step{at: l.at + time.Duration(i)*period, lasts: l.lasts, do: do})
	}
	return nil
}

// Run plays the script in a new World and returns its timeline.
func (s *Script) Run() (sim.Timeline, error) {
	return s.RunIn(sim.New(s.Config))
}

// RunIn is Run in a World that the caller has made from Config, say to set its hooks.
func (s *Script) RunIn(w *sim.World) (sim.Timeline, error) {
	st := &stage{World: w, fencingStage: newFencingStage(w, s.Config)}
	for _, step := range s.setup {
		step.play(st)
	}
	var timeline sim.Timeline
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
	undo := s.do(st)
	if undo != nil && s.lasts != unset {
		st.After(s.lasts, undo)
	}
}
