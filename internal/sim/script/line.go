package script

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// line is the words of one line that are yet to be read. It keeps the first
// error, so that a verb can read all its arguments without checking each.
type line struct {
	script *Script
	words  []string
	// at is the line's time, and lasts is the duration after its "for", or unset.
	at    time.Duration
	lasts time.Duration
	err   error
}

// fail records an error, unless the line has one already.
func (l *line) fail(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

// next takes the first word.
func (l *line) next(what string) string {
	if len(l.words) == 0 {
		l.fail("%s is missing", what)
		return ""
	}
	word := l.words[0]
	l.words = l.words[1:]
	return word
}

// rest takes all the words, of which there must be at least one.
func (l *line) rest(what string) []string {
	words := append([]string{l.next(what)}, l.words...)
	l.words = nil
	return words
}

// flag takes a word from anywhere, and reports whether it was there.
func (l *line) flag(word string) bool {
	i := slices.Index(l.words, word)
	if i < 0 {
		return false
	}
	l.words = slices.Delete(l.words, i, i+1)
	return true
}

// option takes NAME=VALUE from anywhere, and returns the value or else fallback.
func (l *line) option(name, fallback string) string {
	for i, word := range l.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			l.words = slices.Delete(l.words, i, i+1)
			return value
		}
	}
	return fallback
}

// clause takes a keyword and the word after it from the end.
func (l *line) clause(keyword string) (string, bool) {
	i := len(l.words) - 2
	if i < 0 || l.words[i] != keyword {
		return "", false
	}
	value := l.words[i+1]
	l.words = l.words[:i]
	return value, true
}

// repetition takes "every PERIOD times COUNT" from the end.
func (l *line) repetition() (period time.Duration, count int) {
	times, repeated := l.clause("times")
	every, periodic := l.clause("every")
	if repeated != periodic {
		l.fail(`a repetition is written "every PERIOD times COUNT"`)
	}
	if !repeated {
		return 0, 1
	}
	return l.duration(every), l.count(times)
}

// takeSpan takes "for DURATION" from the end, and checks it against what the verb allows.
func (l *line) takeSpan(verb string, allowed span) {
	text, given := l.clause("for")
	if given {
		l.lasts = l.duration(text)
	}
	if given && allowed == instant {
		l.fail(`%s takes no "for"`, verb)
	}
	if !given && allowed == bounded {
		l.fail(`%s needs "for DURATION"`, verb)
	}
}

func (l *line) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		l.fail("%q is not a duration such as 1m30s", text)
	}
	return d
}

func (l *line) count(text string) int {
	const most = 1_000_000
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		l.fail("%q is not a whole number from 0 to a million", text)
		return 0
	}
	return n
}

func (l *line) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		l.fail("%q is not a number of 0 or more", text)
	}
	return n
}

// choose looks a word up in a table.
func choose[V any](l *line, what, word string, table map[string]V) V {
	value, ok := table[word]
	if !ok {
		choices := strings.Join(slices.Sorted(maps.Keys(table)), ", ")
		l.fail("unknown %s %q; want one of %s", what, word, choices)
	}
	return value
}

// nextNodes takes a list of nodes.
func (l *line) nextNodes() []string {
	return l.nodes(l.next("a list of nodes"))
}

// nodeOption takes node=NODES from anywhere. It returns nil if that is not there.
func (l *line) nodeOption() []string {
	list := l.option("node", "")
	if list == "" {
		return nil
	}
	return l.nodes(list)
}

// nodes returns the names in a list such as a-1,a-3..5,b, in which b is a zone; "all" is every node.
func (l *line) nodes(list string) []string {
	var names []string
	for item := range strings.SplitSeq(list, ",") {
		for _, wanted := range l.expand(item) {
			found := l.script.machinesCalled(wanted)
			if len(found) == 0 {
				l.fail("no node or zone %q has been declared", wanted)
				return nil
			}
			names = append(names, found...)
		}
	}
	return names
}

// machinesCalled returns the names of the declared machines that a node's name, a zone's or "all" stands for.
func (s *Script) machinesCalled(word string) []string {
	var names []string
	for _, m := range s.machines {
		if word == "all" || word == m.Zone || word == m.Name {
			names = append(names, m.Name)
		}
	}
	return names
}

// expand spells out a range such as a-3..5.
func (l *line) expand(item string) []string {
	firstName, lastNumber, isRange := strings.Cut(item, "..")
	if !isRange {
		return []string{item}
	}
	zone, firstNumber, _ := strings.Cut(firstName, "-")
	first := l.count(firstNumber)
	last := l.count(lastNumber)
	if last < first {
		l.fail("the range %q is empty", item)
	}
	var names []string
	for i := first; i <= last; i++ {
		names = append(names, nodeName(zone, i))
	}
	return names
}

func nodeName(zone string, number int) string {
	return fmt.Sprintf("%s-%d", zone, number)
}
