// Package plain keeps text from the cluster from steering a terminal or forging a line of a log. Anyone who can write
// a reason, a message or a label chooses that text, so each character that a terminal would not simply show is
// replaced by its escape sequence.
package plain

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// Text escapes whatever a terminal would not simply show, line breaks included.
func Text(s string) string { return escape(s, unicode.IsPrint, goEscape) }

// Log wraps the output of a log. klog quotes a value of one line, but only indents a
// value of several and leaves the rest of it raw. The escapes are valid in JSON too.
func Log(out io.Writer) io.Writer { return logWriter{out: out} }

type logWriter struct{ out io.Writer }

// Write implements io.Writer.
func (w logWriter) Write(entry []byte) (int, error) {
	_, err := io.WriteString(w.out, escape(string(entry), safeInLog, jsonEscape))
	return len(entry), err
}

func safeInLog(r rune) bool {
	// Characters beyond this one do not fit a JSON escape, and no terminal takes them for commands.
	const lastEscapable = 0xffff
	return unicode.IsPrint(r) || r == '\n' || r == '\t' || r > lastEscapable
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") }

func jsonEscape(r rune) string { return fmt.Sprintf(`\u%04x`, r) }

func escape(s string, safe func(rune) bool, escapeRune func(rune) string) string {
	var out strings.Builder
	for _, r := range s {
		if safe(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(escapeRune(r))
		}
	}
	return out.String()
}
