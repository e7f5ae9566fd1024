package devices

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestRedfishReadsOnlyWhatItNeedsInOneRequest(t *testing.T) {
	for body, want := range map[string]power.State{
		`{"PowerState":"Off","OperatingSystem":{"@odata.id":"/os"}}`:                              power.Off,
		`{"PowerState":"On","Redundancy@odata.count":0,"Actions":[]}`:                             power.On,
		`{"PowerState":"PoweringOff","UUID":null}`:                                                power.Changing,
		`{"PowerState":"Off","@odata.type":"#Manager.v1_5_0.Manager"}`:                            power.Unknown,
		`{"PowerState":"Off","@odata.type":"#ComputerSystemCollection.ComputerSystemCollection"}`: power.Unknown,
		`{"PowerState":null}`: power.Unknown,
		`<html>`:              power.Unknown,
		`{"PowerState":"Off"}` + strings.Repeat(" ", 1<<20): power.Unknown,
	} {
		var requests atomic.Int64
		got := bmcDevice(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			_, _ = io.WriteString(w, body)
		}).Ask(t.Context())
		if got.State != want || requests.Load() != 1 {
			t.Errorf("%.80s: got %s (%v) in %d requests, want %s", body, got.State, got.Err, requests.Load(), want)
		}
	}
}

func TestRedfishPassesTheUUIDOnAsItIs(t *testing.T) {
	const uuid = "4C4C4544-0042-3010-8052-b4c04f4e4d32"
	got := bmcDevice(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"PowerState":"On","UUID":"`+uuid+`"}`)
	}).Ask(t.Context())
	if got.UUID != uuid {
		t.Errorf("got %+v", got)
	}
}

// reply is one answer of a BMC.
type reply struct {
	status int
	body   string
}

func TestRedfishTellsWhetherAResetWorked(t *testing.T) {
	const failed = `{"TaskState":"Exception","Messages":[{"MessageId":"Base.1.8.InternalError","Message":"hunter2"}]}`
	accepted := reply{status: http.StatusAccepted}
	for name, test := range map[string]struct {
		reset, task reply
		stateAfter  string
		wantErr     string
	}{
		"done":                  {reset: reply{status: 204}},
		"409, and off":          {reset: reply{status: 409}, stateAfter: "Off"},
		"409, and on":           {reset: reply{status: 409}, wantErr: "409 Conflict"},
		"redirected to a GET":   {reset: reply{status: 302}, wantErr: "another address"},
		"failed at once":        {reset: reply{202, failed}, wantErr: "Exception"},
		"task completed":        {reset: accepted, task: reply{200, `{"TaskState":"Completed"}`}},
		"task failed":           {reset: accepted, task: reply{200, failed}, wantErr: "(Base.1.8.InternalError)"},
		"task killed":           {reset: accepted, task: reply{200, `{"TaskState":"Killed"}`}, wantErr: "Killed"},
		"monitor says done":     {reset: accepted, task: reply{status: 204}},
		"monitor says failed":   {reset: accepted, task: reply{status: 500}, wantErr: "500"},
		"monitor gone, and off": {reset: accepted, task: reply{status: 404}, stateAfter: "Off"},
		"task lingers, but off": {reset: accepted, task: accepted, stateAfter: "Off"},
		"task completed, badly": {
			reset: accepted, task: reply{200, `{"TaskState":"Completed","TaskStatus":"Critical"}`}, wantErr: "failed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var wasReset atomic.Bool
			device := bmcDevice(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/reset":
					wasReset.Store(true)
					w.Header().Set("Location", "/task")
					w.WriteHeader(test.reset.status)
					_, _ = io.WriteString(w, test.reset.body)
				case r.URL.Path == "/task":
					w.WriteHeader(test.task.status)
					_, _ = io.WriteString(w, test.task.body)
				case wasReset.Load() && test.stateAfter != "":
					writeSystem(w, test.stateAfter)
				default:
					writeSystem(w, "On")
				}
			})
			err := device.Set(t.Context(), power.Off, always)
			if test.wantErr == "" {
				must(t, err)
			} else {
				expectError(t, err, test.wantErr)
			}
			if !wasReset.Load() {
				t.Error("no reset was sent")
			}
		})
	}
}

func TestRedfishSendsNoResetThatIsForbiddenDuringItsHandshake(t *testing.T) {
	var wasRead, forbidden atomic.Bool
	server := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Error("the reset was sent")
		}
		wasRead.Store(r.URL.Path == systemsURI+"1")
		writeSystem(w, "On")
	})
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		forbidden.Store(wasRead.Load())
		return nil, nil
	}}
	server.StartTLS()
	device := newFolder(t).device(redfishEntry(server, "1"))
	expectError(t, device.Set(t.Context(), power.Off, func() bool { return !forbidden.Load() }), "called off")
}

func TestRedfishFollowsOnlyARedirectToTheSameSystem(t *testing.T) {
	other := startBMC(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	for target, want := range map[string]power.State{
		systemsURI + "1/":            power.On,
		systemsURI + "2":             power.Unknown,
		other.URL + systemsURI + "1": power.Unknown,
	} {
		got := bmcDevice(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == systemsURI+"1" {
				http.Redirect(w, r, target, http.StatusPermanentRedirect)
				return
			}
			writeSystem(w, "On")
		}).Ask(t.Context())
		if got.State != want {
			t.Errorf("%s: got %+v, want %s", target, got, want)
		}
	}
}

func TestRedfishPostsToNoOtherAddress(t *testing.T) {
	other := startBMC(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	device := bmcDevice(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"PowerState":"On","Actions":{"#ComputerSystem.Reset":{"target":"`+other.URL+`"}}}`)
	})
	expectError(t, device.Set(t.Context(), power.Off, always), "another address")
}
