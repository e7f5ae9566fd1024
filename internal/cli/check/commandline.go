package check

import (
	"encoding/csv"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// commandLine is the words that a container is started with. Flag names are
// spelt with hyphens, although Kubernetes components take underscores too.
type commandLine []string

// commandLineOf splits what may be a script for `sh -c`, as some installers use.
// Flags and their values stay as they are: a stray space or quote in one matters.
func commandLineOf(container corev1.Container) commandLine {
	var words commandLine
	args := slices.Concat(container.Command, container.Args)
	unquote := strings.NewReplacer(`"`, "", `'`, "", "\\\n", "")
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") || i > 0 && args[i-1] == "--controllers" {
			words = append(words, arg)
		} else {
			words = append(words, strings.Fields(unquote.Replace(arg))...)
		}
	}
	for i, word := range words {
		if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") {
			words[i] = strings.ReplaceAll(name, "_", "-") + word[len(name):]
		}
	}
	return words
}

// values returns what each mention of a flag gives it, as --name=value or --name value.
func (words commandLine) values(name string) []string {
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

// last returns the value of a plain flag. Repeating one replaces it.
func (words commandLine) last(name string) (value string, given bool) {
	values := words.values(name)
	if len(values) == 0 {
		return "", false
	}
	return values[len(values)-1], true
}

// list returns the entries of a comma-separated flag, or nil if it is not given. Repeating one appends.
func (words commandLine) list(name string) []string {
	values := words.values(name)
	if values == nil {
		return nil
	}
	all := []string{}
	for _, value := range values {
		// pflag reads a list as a line of CSV.
		if entries, err := csv.NewReader(strings.NewReader(value)).Read(); err == nil {
			all = append(all, entries...)
		} else if value != "" {
			all = append(all, value)
		}
	}
	return all
}
