package kcm

import (
	"encoding/csv"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CommandLine is the words that a container is started with. Flag names are spelt with hyphens here,
// although Kubernetes components take underscores too.
type CommandLine []string

func commandLineOf(container corev1.Container) CommandLine {
	var words CommandLine
	args := slices.Concat(container.Command, container.Args)
	for i, arg := range args {
		isFlag := strings.HasPrefix(arg, "--")
		isControllerList := i > 0 && args[i-1] == "--controllers"
		if isFlag || isControllerList {
			// These stay as they are, since a stray space or quote in one matters.
			words = append(words, arg)
		} else {
			words = append(words, splitScript(arg)...)
		}
	}
	for i, word := range words {
		words[i] = hyphenate(word)
	}
	return words
}

// splitScript splits what may be a script for `sh -c`, as some installers use.
func splitScript(script string) []string {
	unquote := strings.NewReplacer(`"`, "", `'`, "", "\\\n", "")
	return strings.Fields(unquote.Replace(script))
}

// hyphenate replaces the underscores in the name of a flag. It leaves values and other words alone.
func hyphenate(word string) string {
	if !strings.HasPrefix(word, "--") {
		return word
	}
	name, _, _ := strings.Cut(word, "=")
	return strings.ReplaceAll(name, "_", "-") + word[len(name):]
}

// values returns what each mention of a flag gives it, as --name=value or as --name value.
func (words CommandLine) values(name string) []string {
	var values []string
	for i, word := range words {
		if value, found := strings.CutPrefix(word, "--"+name+"="); found {
			values = append(values, value)
		} else if word == "--"+name && i+1 < len(words) {
			values = append(values, words[i+1])
		}
	}
	return values
}

// Last returns the value of a plain flag, of which each mention replaces the one before.
func (words CommandLine) Last(name string) (value string, given bool) {
	values := words.values(name)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

// list returns the entries of a comma-separated flag, of which each mention adds to those before.
// The entries are never nil.
func (words CommandLine) list(name string) (entries []string, given bool) {
	entries = []string{}
	values := words.values(name)
	for _, value := range values {
		entries = append(entries, splitList(value)...)
	}
	return entries, len(values) > 0
}

// splitList reads a line of CSV, as pflag does. A malformed line counts as one entry.
func splitList(value string) []string {
	if value == "" {
		return nil
	}
	entries, err := csv.NewReader(strings.NewReader(value)).Read()
	if err != nil {
		return []string{value}
	}
	return entries
}
