package plain

import (
	"strings"
	"testing"
)

func TestTextEscapesOnlyWhatATerminalWouldNotShow(t *testing.T) {
	tests := []struct{ text, want string }{
		{`naïve "節点" it's`, `naïve "節点" it's`},
		{"a\r\nb", `a\r\nb`},
		{"\x1b[2J", `\x1b[2J`},
		{"\u009b\u202e", `\u009b\u202e`},
	}
	for _, test := range tests {
		if got := Text(test.text); got != test.want {
			t.Errorf("%q became %q, want %q", test.text, got, test.want)
		}
	}
}

func TestLogKeepsItsLinesAndEscapesAsJSONDoes(t *testing.T) {
	const entry = "a\n\tb\x1b[2J\r\n"
	const want = "a\n\tb\\u001b[2J\\u000d\n"
	var out strings.Builder
	n, err := Log(&out).Write([]byte(entry))
	if err != nil || n != len(entry) {
		t.Errorf("Write returned %d and %v, want %d", n, err, len(entry))
	}
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
