package script_test

import (
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

func TestABadLineIsNamedWithWhatIsWrong(t *testing.T) {
	wantedErrors := map[string]string{
		"1m kil a-1":                        `line 3, "1m kil a-1": unknown verb "kil"; want one of`,
		"1x kill a-1":                       `"1x" is not a duration`,
		"1m":                                "a verb is missing",
		"1m kill":                           "a list of nodes is missing",
		"1m kill a-9":                       `no node or zone "a-9"`,
		"1m kill a-3..1":                    "is empty",
		"1m kill a-1 now":                   `kill does not take "now"`,
		"1m kill a-1 for -1s":               `"-1s" is not a duration`,
		"1m kill a-1 every 1s":              "every PERIOD times COUNT",
		"kill a-1 every 1s times 2":         "only a line with a time",
		"1m pause":                          `pause needs "for DURATION"`,
		"1m resume for 1s":                  `resume takes no "for"`,
		"1m set seed=1":                     "takes no time",
		"set grace=1s":                      `unknown setting "grace"`,
		"set renewal-interval=0s":           "a period cannot be 0",
		"set node-eviction-rate=NaN":        "not a number",
		"show":                              "a topic is missing",
		"nodes b many":                      "not a whole number",
		"1m taint a-1 key":                  `unknown effect ""`,
		"pod web a-1 tolerate=down":         "is not a duration",
		"1m terminate web":                  `no pod "web"`,
		"1m fail deletes":                   `unknown request "deletes"`,
		"1m slow all":                       "the delay is missing",
		"1m kill a-1 status-after=1s now":   `"1m kill a-1 status-after=1s now": kill does not take`,
		"1m restore":                        "no backup",
		"1m end":                            `line 4, "5m end": nothing may follow`,
		"1m outage for 1s every 1m times 9": "still to happen at 6m0s",
	}
	for line, want := range wantedErrors {
		_, err := script.Parse("nodes a 3 # a comment\n\n" + line + "\n5m end")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %s", line, err, want)
		}
	}
}

func TestAScriptNeedsAnEnd(t *testing.T) {
	if _, err := script.Parse("nodes a 3"); err == nil {
		t.Error("a script without an end was accepted")
	}
}
