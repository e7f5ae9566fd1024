package devices

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	header     = "apiVersion: node-lifecycle-manager.io/v1alpha1\nkind: FenceDevices\nnodes:\n"
	systemsURI = "/redfish/v1/Systems/"
)

func always() bool { return true }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %.400v, want one with %q", err, want)
	}
}

// folder holds a device file and its side files.
type folder struct {
	t       *testing.T
	dir     string
	cluster *fakeCluster
}

// newFolder has the file "password", which holds hunter2.
func newFolder(t *testing.T) folder {
	f := folder{t: t, dir: t.TempDir(), cluster: newFakeCluster()}
	f.write("password", "hunter2\r\n")
	return f
}

func (f folder) write(name, text string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	must(f.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (f folder) writeNodes(nodes string) string { return f.write("devices.yaml", header+nodes) }

func (f folder) load(nodes string) *File {
	f.t.Helper()
	file, err := Load(f.t.Context(), f.writeNodes(nodes), f.cluster)
	must(f.t, err)
	return file
}

// device loads a file with one entry, which must be good.
func (f folder) device(entry string) *Device {
	f.t.Helper()
	file := f.load("  a: [" + entry + "]")
	if len(file.Of("a")) != 1 {
		f.t.Fatalf("%s is bad: %v", entry, file.BadEntries())
	}
	return file.Of("a")[0]
}

// script returns a device whose agent is a shell script.
func (f folder) script(script, fields string) *Device {
	f.t.Helper()
	return f.device(fmt.Sprintf("{agent: {command: %q, %s}}", f.write("fence_test", "#!/bin/sh\n"+script), fields))
}

// newServer returns a server that is not started, and closed at the end of the test.
func newServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func startBMC(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := newServer(t, handler)
	server.StartTLS()
	return server
}

func redfishEntry(server *httptest.Server, system string) string {
	return fmt.Sprintf("{redfish: {url: %q, username: u, passwordFile: password, insecureSkipVerify: true}}",
		server.URL+systemsURI+system)
}

// bmcDevice returns the device for the system 1 of a new BMC.
func bmcDevice(t *testing.T, handler http.HandlerFunc) *Device {
	t.Helper()
	return newFolder(t).device(redfishEntry(startBMC(t, handler), "1"))
}

func writeSystem(w http.ResponseWriter, state string) {
	_, _ = fmt.Fprintf(w, `{"@odata.type":"#ComputerSystem.v1_20_0.ComputerSystem","PowerState":%q,
		"Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`, state)
}

func answerOn(w http.ResponseWriter, _ *http.Request) { writeSystem(w, "On") }

// repeat formats a text with each number from 0 up to count.
func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
