package table

import (
	"regexp"
	"strings"
)

// Width is the columns that output may take where no terminal says how many it has.
const Width = 120

// commandIndent marks a line of a command. Print never wraps one, since that would break it.
const commandIndent = "  "

var safeInShell = regexp.MustCompile(`^[\w./:=,@+-]+$`)

// AddCommand appends a command that can be pasted into a shell. Its words may come from the cluster.
func (t *Table) AddCommand(words ...string) {
	const continued = ` \`
	line := commandIndent + quote(words[0])
	for _, word := range words[1:] {
		word = quote(word)
		if len(line)+len(" ")+len(word)+len(continued) > Width {
			t.Add(line + continued)
			line = commandIndent + " "
		}
		line += " " + word
	}
	t.Add(line)
}

func quote(word string) string {
	if safeInShell.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isCommand(row []string) bool { return isProse(row) && strings.HasPrefix(row[0], commandIndent) }
