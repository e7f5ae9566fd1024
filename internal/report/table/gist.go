package table

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// particular matches a word that is likely to differ from node to node: one with a digit, an address or a path.
	particular = regexp.MustCompile(`[0-9/=]|\w[.:]\w`)
	// httpError matches a status code, which tells one error from another.
	httpError = regexp.MustCompile(`^[45][0-9][0-9]$`)
)

// Gist returns a message without the given names, and without numbers and addresses. Two messages with one gist tell
// of the same thing on different nodes, so one line may stand for both.
func Gist(message string, names ...string) string {
	words := strings.Fields(message)
	for i, word := range words {
		bare := strings.Trim(word, `"(),.:;`)
		if slices.Contains(names, bare) || particular.MatchString(bare) && !httpError.MatchString(bare) {
			words[i] = "*"
		}
	}
	return strings.Join(words, " ")
}

// Example marks a text that stands for others which are like it, but not the same.
func Example(text string) string { return "e.g. " + text }
