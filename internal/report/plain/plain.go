// Package plain keeps text from the cluster from steering a terminal or forging a line.
package plain

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// Text escapes whatever a terminal would not simply show, line breaks included.
func Text(s string) string {
	return escape(s, unicode.IsPrint, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// Log wraps the stream of a log. klog quotes a value of one line, but indents one
// of several and leaves the rest of it raw. The escapes are valid in JSON too.
func Log(out io.Writer) io.Writer { return logStream{out} }

type logStream struct{ out io.Writer }

func (l logStream) Write(entry []byte) (int, error) {
	harmless := func(r rune) bool { return unicode.IsPrint(r) || r == '\n' || r == '\t' || r > 0xffff }
	_, err := io.WriteString(l.out, escape(string(entry), harmless, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return len(entry), err
}

func escape(s string, harmless func(rune) bool, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range s {
		if harmless(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}
