package devices

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// inMemoryDevice reaches its BMC through pipes, so that a synctest bubble's clock can run.
func inMemoryDevice(t *testing.T, handler http.HandlerFunc) *Device {
	device := newFolder(t).device(redfishWith("url: http://127.0.0.1" + systemsURI + "1"))
	device.driver.(*redfish).dial = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serveOnce(server, handler)
		return client, nil
	}
	return device
}

func serveOnce(conn net.Conn, handler http.HandlerFunc) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, request.Body)
	recorder := httptest.NewRecorder()
	handler(recorder, request)
	_ = recorder.Result().Write(conn)
}

func TestRedfishWaitsForASlowBMCButNotForEver(t *testing.T) {
	for delay, wantErr := range map[time.Duration]bool{35 * time.Second: false, 5 * time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			device := inMemoryDevice(t, func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(delay)
				writeSystem(w, "On")
			})
			askErr := device.Ask(t.Context()).Err
			setErr := device.Set(t.Context(), power.Off, always)
			if (askErr != nil) != wantErr || (setErr != nil) != wantErr {
				t.Errorf("with answers in %s: got the errors %v and %v", delay, askErr, setErr)
			}
			time.Sleep(delay) // The BMC's goroutines must end before the test.
		})
	}
}

func TestRedfishFollowsATaskToItsEnd(t *testing.T) {
	for runsFor, want := range map[time.Duration]string{time.Minute: "Exception", time.Hour: "deadline exceeded"} {
		synctest.Test(t, func(t *testing.T) {
			ends := time.Now().Add(runsFor)
			device := inMemoryDevice(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/reset":
					w.WriteHeader(http.StatusAccepted)
					_, _ = io.WriteString(w, `{"@odata.id":"/task","TaskState":"New"}`)
				case r.URL.Path != "/task":
					writeSystem(w, "On")
				case time.Now().Before(ends):
					_, _ = io.WriteString(w, `{"TaskState":"Running"}`)
				default:
					_, _ = io.WriteString(w, `{"TaskState":"Exception"}`)
				}
			})
			expectError(t, device.Set(t.Context(), power.Off, always), want)
		})
	}
}
