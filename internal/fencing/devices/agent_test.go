package devices

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func (f folder) read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	must(f.t, err)
	return string(text)
}

func TestAnAgentSaysOffOnlyByBothItsCodeAndItsWords(t *testing.T) {
	for script, want := range map[string]power.State{
		"echo Status: ON":              power.On,
		"echo Status: OFF; exit 2":     power.Off,
		"exit 2":                       power.Unknown,
		"echo Status: OFF":             power.Unknown,
		"echo Status: OFF; exit 1":     power.Unknown,
		"echo Status: OFFLINE; exit 2": power.Unknown,
	} {
		got := newFolder(t).script(script, "").Ask(t.Context())
		if got.State != want || (got.Err != nil) != (want == power.Unknown) {
			t.Errorf("%s: got %+v, want %s", script, got, want)
		}
	}
}

func TestAnAgentGetsMedik8sParametersAsItReadsThem(t *testing.T) {
	f := newFolder(t)
	device := f.script(`cat >"$0.input"`,
		`passwordFile: password, parameters: {--ip: pdu, --lanplus: "", ssl-insecure: , plug: 010}`)
	must(t, device.Set(t.Context(), power.Off, always))
	want := "action=off\nip=pdu\nlanplus=1\nssl-insecure=1\nplug=010\npassword=hunter2\n"
	if got := f.read("fence_test.input"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAgentIsNotRunUnlessAllowed(t *testing.T) {
	f := newFolder(t)
	device := f.script(`touch "$0.ran"`, "")
	expectError(t, device.Set(t.Context(), power.Off, func() bool { return false }), "called off")
	if _, err := os.Stat(filepath.Join(f.dir, "fence_test.ran")); err == nil {
		t.Error("the agent ran")
	}
}

func TestAnAgentThatIsStoppedLeavesNoChildBehind(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go newFolder(t).script("(sleep 60; echo survived) >"+pipe+" & wait", "").Ask(ctx)
	// Opening waits for the child to start, and reading for it to end.
	child, err := os.Open(pipe)
	must(t, err)
	defer child.Close()
	stop()
	if said, _ := io.ReadAll(child); len(said) > 0 {
		t.Errorf("the child %s", said)
	}
}

// failing returns a device whose agent prints a text and fails. Each run adds a byte to the file fence_test.runs.
func (f folder) failing(output, fields string) *Device {
	f.write("fence_test.output", output+"\n")
	return f.script(`echo >>"$0.runs"; cat "$0.output" >&2; exit 1`, fields)
}

func TestAnAgentRestsIfItsOutputTellsOfAWrongPassword(t *testing.T) {
	for output, wantRuns := range map[string]int{
		"> RAKP 2 HMAC is invalid":                                      2,
		"RAKP 2 message indicates an error : unauthorized name":         2,
		"snmpget: Authentication failure (incorrect password)":          2,
		"Remote returned 401: no":                                       2,
		"Unable to connect/login to fencing device":                     2,
		"Connection refused\nUnable to connect/login to fencing device": 4,
		"Error: Unable to establish IPMI v2 / RMCP+ session":            4,
		"2026-01-01 10:00:00,401 ERROR: Connection timed out":           4,
	} {
		f := newFolder(t)
		device := f.failing(output, "passwordFile: password")
		for range 4 {
			device.Ask(t.Context())
		}
		if runs := len(f.read("fence_test.runs")); runs != wantRuns {
			t.Errorf("%q: got %d runs, want %d", output, runs, wantRuns)
		}
	}
}

func TestNoSpellingOfAPasswordReachesAnError(t *testing.T) {
	const password = `Slash7\pw 'ä"<?>~Tail9`
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, spelling := range map[string]string{
		"plain":              password,
		"Python str":         `Slash7\\pw \'ä"<?>~Tail9`,
		"Python bytes":       `Slash7\\pw \'\xc3\xa4"<?>~Tail9`,
		"repr of a repr":     `Slash7\\\\pw \\\'\\xc3\\xa4"<?>~Tail9`,
		"JSON":               `Slash7\\pw '\u00e4\"\u003c?\u003e~Tail9`,
		"XML":                `Slash7\pw &apos;&#228;&quot;&lt;?&gt;~Tail9`,
		"shell":              `Slash7\pw '"'"'ä"<?>~Tail9`,
		"query":              url.QueryEscape(password),
		"path, twice":        url.PathEscape(url.PathEscape(password)),
		"hex":                fmt.Sprintf("%X", password),
		"base64":             encode(password),
		"base64 after u:":    encode("u:" + password),
		"base64 after abc:":  encode("abc:" + password + "\n"),
		"base64 for the web": base64.RawURLEncoding.EncodeToString([]byte("u:" + password)),
	} {
		f := newFolder(t)
		f.write("password", password)
		got := f.failing("Error: "+spelling+" is bad", "passwordFile: password").Ask(t.Context()).Err
		if want := "exit status 1: Error: *** is bad"; fmt.Sprint(got) != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestNoPasswordInAParameterReachesAnErrorOrAName(t *testing.T) {
	for parameters, output := range map[string]string{
		"--password: hunter2":                 "hunter2",
		"snmp_priv_passwd: hunter2":           "hunter2",
		`password: '"hunter2"'`:               "hunter2",
		"pwd: hunter2":                        "Ignoring unknown option 'pwd=hunter2'",
		"proxy: 'http://u:hunter%402@proxy'":  "cannot use hunter@2",
		"plug: 'qemu://u:hunter2@host/vm'":    "no qemu://u:hunter2@host/vm",
		"password_script: /bin/get":           "hunter2",
		"password: hunt, secret_key: hunter2": "hunter2",
		"passwd: hunter2":                     strings.Repeat("-", 280) + "hunter2",
		"token: hunter2":                      strings.Repeat("\n", 64<<10-5) + "hunter2",
	} {
		got := newFolder(t).failing(output, "parameters: {"+parameters+"}").Ask(t.Context())
		if text := fmt.Sprint(got.Device, got.Err); strings.Contains(text, "hunt") || strings.Contains(text, "er2") {
			t.Errorf("%s: got %s", parameters, text)
		}
	}
}

func TestAnErrorIsOneShortPrintableLine(t *testing.T) {
	got := newFolder(t).failing("a\u0092b\x1b\xff"+strings.Repeat("c", 1000), "").Ask(t.Context()).Err.Error()
	if !strings.HasPrefix(got, "exit status 1: a b ?c") || len(got) != 300 {
		t.Errorf("got %q", got)
	}
}
