package devices

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func scripted(t *testing.T, script string) *Device {
	path := filepath.Join(t.TempDir(), "fence_test")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return &Device{driver: &agent{Command: path}}
}

func TestAnAgentSaysOffOnlyByBothItsCodeAndItsWords(t *testing.T) {
	for script, want := range map[string]power.State{
		"echo Status: ON": power.On, "echo Status: OFF; exit 2": power.Off,
		"exit 2": power.Unknown, "echo Status: OFF": power.Unknown, "echo Status: OFF; exit 1": power.Unknown, "echo Status: OFFLINE; exit 2": power.Unknown,
	} {
		if got := scripted(t, script).Ask(t.Context()); got.State != want || (got.Err != nil) != (want == power.Unknown) {
			t.Errorf("%s: got %+v, want %s", script, got, want)
		}
	}
}

func TestAnAgentThatIsStoppedLeavesNoHelperBehind(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go scripted(t, "(sleep 60; echo survived) >"+pipe+" & wait").Ask(ctx)
	// Opening waits for the helper to start, and reading for it to end.
	helper, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer helper.Close()
	stop()
	if said, _ := io.ReadAll(helper); len(said) > 0 {
		t.Errorf("the helper %s", said)
	}
}

func TestNoDeviceIsSwitchedWithoutLeave(t *testing.T) {
	service, err := bmc.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer service.Stop()
	file, err := parseIn(t, header+"  a: ["+service.Entry("a")+"]")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range []*Device{file.Of("a")[0], scripted(t, "")} {
		if d.Set(t.Context(), power.Off, func() bool { return false }) == nil || d.Set(t.Context(), power.Off, func() bool { return true }) != nil {
			t.Errorf("%s: want an error only without leave", d.name())
		}
	}
	if resets := service.Get("a").Resets; len(resets) != 1 {
		t.Errorf("got the resets %v", resets)
	}
}

func TestRedfishSendsNoResetIfLeaveEndsDuringItsHandshake(t *testing.T) {
	var read, revoked atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Error("the reset was sent")
		}
		read.Store(r.URL.Path == "/system")
		_, _ = io.WriteString(w, `{"PowerState":"On","Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`)
	}))
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		revoked.Store(read.Load())
		return nil, nil
	}}
	server.StartTLS()
	defer server.Close()
	file, err := parseIn(t, header+"  a: [{redfish: {url: "+server.URL+"/system, insecureSkipVerify: true}}]")
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Of("a")[0].set(t.Context(), power.Off, func() bool { return !revoked.Load() }); !errors.Is(err, errNotLeading) {
		t.Errorf("got %v, want %v", err, errNotLeading)
	}
}

func TestRedfishTakesA409ForDoneOnlyIfTheMachineIsOff(t *testing.T) {
	for after, wantErr := range map[string]bool{"Off": false, "On": true} {
		var posted atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			state := map[bool]string{false: "On", true: after}[posted.Load()]
			if r.Method == http.MethodPost {
				posted.Store(true)
				w.WriteHeader(http.StatusConflict)
			}
			_, _ = fmt.Fprintf(w, `{"PowerState":%q,"Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`, state)
		}))
		file, err := parseIn(t, header+"  a: [{redfish: {url: "+server.URL+"/system}}]")
		if err != nil {
			t.Fatal(err)
		}
		if err := file.Of("a")[0].Set(t.Context(), power.Off, func() bool { return true }); (err != nil) != wantErr || !posted.Load() {
			t.Errorf("%s afterwards: got %v", after, err)
		}
		server.Close()
	}
}

func TestRedfishFollowsNoRedirectToAnotherAddress(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer server.Close()
	file, err := parseIn(t, header+"  a: [{redfish: {url: "+server.URL+"/system, username: u, passwordFile: password}}]")
	if err != nil {
		t.Fatal(err)
	}
	if answer := file.Of("a")[0].Ask(t.Context()); answer.State != power.Unknown {
		t.Errorf("got %+v", answer)
	}
}
