package plain

import (
	"strings"
	"testing"
)

func TestTextEscapesOnlyWhatATerminalWouldNotShow(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "節点" it's`: `naïve "節点" it's`, "a\r\nb": `a\r\nb`, "\x1b[2J": `\x1b[2J`, "\u009b\u202e": `\u009b\u202e`,
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestLogKeepsItsLinesAndEscapesAsJSONDoes(t *testing.T) {
	const entry, want = "a\n\tb\x1b[2J\r\n", "a\n\tb\\u001b[2J\\u000d\n"
	var out strings.Builder
	if n, err := Log(&out).Write([]byte(entry)); n != len(entry) || err != nil || out.String() != want {
		t.Errorf("got %q, %d, %v; want %q, %d", out.String(), n, err, want, len(entry))
	}
}
