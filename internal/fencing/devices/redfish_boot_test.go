package devices

import (
	"fmt"
	"net/http"
	"testing"
)

func TestRedfishTellsOfABoot(t *testing.T) {
	for progress, want := range map[string]string{
		`{"LastState": "MemoryInitializationStarted"}`: "MemoryInitializationStarted",
		`{"LastState": "OSRunning"}`:                   "",
		`{"LastState": "None"}`:                        "",
		`{"LastState": "OEM"}`:                         "",
		`{"LastState": 7}`:                             "",
		`null`:                                         "",
	} {
		answer := bmcDevice(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"PowerState": "On", "BootProgress": %s}`, progress)
		}).Ask(t.Context())
		must(t, answer.Err)
		if answer.BootStage != want {
			t.Errorf("%s: got the stage %q, want %q", progress, answer.BootStage, want)
		}
	}
}
