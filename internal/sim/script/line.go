package script

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// line is the words of one line that are yet to be read. It keeps the first
// error, so that a verb can read all its arguments without checking each.
type line struct {
	script    *Script
	words     []string
	at, lasts time.Duration
	err       error
}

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

// flag takes a word from anywhere, and reports whether it was there.
func (l *line) flag(word string) bool {
	i := slices.Index(l.words, word)
	if i >= 0 {
		l.words = slices.Delete(l.words, i, i+1)
	}
	return i >= 0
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

func (l *line) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		l.fail("%q is not a duration such as 1m30s", text)
	}
	return d
}

func (l *line) count(text string) int {
	n, err := strconv.ParseUint(text, 10, 20)
	if err != nil {
		l.fail("%q is not a whole number from 0 to a million", text)
		return 0
	}
	return int(n)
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
		l.fail("unknown %s %q; want one of %s", what, word, keys(table))
	}
	return value
}

// nodes returns the names in a list such as a-1,a-3..5,b, in which b is a zone; "all" is every node.
func (l *line) nodes(list string) (names []string) {
	for item := range strings.SplitSeq(list, ",") {
		for _, wanted := range l.expand(item) {
			had := len(names)
			for _, m := range l.script.machines {
				if wanted == "all" || wanted == m.Zone || wanted == m.Name {
					names = append(names, m.Name)
				}
			}
			if len(names) == had {
				l.fail("no node or zone %q has been declared", wanted)
				return nil
			}
		}
	}
	return names
}

// expand spells out a range such as a-3..5.
func (l *line) expand(item string) (names []string) {
	first, last, isRange := strings.Cut(item, "..")
	if !isRange {
		return []string{item}
	}
	zone, from, _ := strings.Cut(first, "-")
	for i := l.count(from); i <= l.count(last); i++ {
		names = append(names, fmt.Sprintf("%s-%d", zone, i))
	}
	if len(names) == 0 {
		l.fail("the range %q is empty", item)
	}
	return names
}
