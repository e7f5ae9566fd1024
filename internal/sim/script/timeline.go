package script

import (
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// This file has the verbs that say what the timeline holds, and when it ends.

// topics takes the rest of the line as one topic or more.
func (l *line) topics() []sim.Topic {
	known := map[string]sim.Topic{}
	for _, topic := range sim.Topics {
		known[string(topic)] = topic
	}
	var topics []sim.Topic
	for _, word := range l.rest("a topic") {
		topics = append(topics, choose(l, "topic", word, known))
	}
	return topics
}

func show(l *line) act {
	l.script.shown = append(l.script.shown, l.topics()...)
	return nil
}

func hide(l *line) act {
	hidden := l.topics()
	isHidden := func(topic sim.Topic) bool { return slices.Contains(hidden, topic) }
	l.script.shown = slices.DeleteFunc(l.script.shown, isHidden)
	return nil
}

func status(l *line) act {
	var names []string
	if len(l.words) > 0 {
		names = l.nextNodes()
	}
	return final(func(st *stage) { st.NoteStatus(names...) })
}

func end(l *line) act {
	for _, step := range l.script.steps {
		if step.at > l.at {
			l.fail("something is still to happen at %v", step.at)
		}
	}
	l.script.end = l.at
	return nil
}
