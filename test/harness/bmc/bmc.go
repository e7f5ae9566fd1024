// Package bmc has fence devices on the loopback interface: a Redfish service for any number of simulated machines,
// and an IPMI simulator for one.
package bmc

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The account that the service wants.
const (
	Username = "fence"
	Password = "s3cret-Of-the-BMC"
)

// The values of PowerState that tests use.
const (
	On          = "On"
	Off         = "Off"
	PoweringOff = "PoweringOff"
)

const gracefulShutdown = "GracefulShutdown"

const serviceRoot = `{
	"@odata.id": "/redfish/v1",
	"Systems": {"@odata.id": "/redfish/v1/Systems"},
	"Links": {"Sessions": {"@odata.id": "/redfish/v1/Sessions"}}
}`

// systemFormat takes a name, a PowerState, a UUID and the ResetTypes.
// The reset's target is not where a client would guess it.
const systemFormat = `{
	"@odata.id": "/redfish/v1/Systems/%[1]s",
	"@odata.type": "#ComputerSystem.v1_21_0.ComputerSystem",
	"Id": %[1]q,
	"PowerState": %[2]q,
	"UUID": %[3]q,
	"OperatingSystem": {"@odata.id": "/redfish/v1/Systems/%[1]s/OperatingSystem"},
	"Actions": {"#ComputerSystem.Reset": {
		"target": "/redfish/v1/Oem/%[1]s/Reset",
		"ResetType@Redfish.AllowableValues": [%[4]s]
	}}
}`

const taskPath = "/redfish/v1/TaskService/Tasks/1"

// failedTask is the one task that there is.
const failedTask = `{"@odata.id": "` + taskPath + `", "TaskState": "Exception", "TaskStatus": "Critical"}`

// stateAfter has the PowerState that each ResetType leads to.
var stateAfter = map[string]string{"On": On, "ForceOff": Off, gracefulShutdown: Off}

// Service is a Redfish service. It is safe for concurrent use.
type Service struct {
	server *httptest.Server
	dir    string
	// Sessions counts the attempts to open one.
	Sessions atomic.Int64
	// Refused counts the requests with a wrong password.
	Refused atomic.Int64

	mu      sync.Mutex
	systems map[string]*System
}

// System is one machine's power. Its fields may only be changed through Set.
type System struct {
	PowerState, UUID string
	// Dark never answers, and Deaf accepts a reset but does nothing.
	Dark, Deaf bool
	// NoShutdown does not offer GracefulShutdown, and Hung accepts one but stays on.
	NoShutdown, Hung bool
	// FailsTasks answers a reset with 202 and a task, which then fails.
	FailsTasks bool
	// OnAsk runs before each read is answered, and OnReset before a reset takes effect. Both may block.
	OnAsk   func()
	OnReset func(on bool)
	// Asked and Resets record the requests, the latter by their ResetType.
	Asked  []time.Time
	Resets []string
}

// Start serves until Stop. It writes the password and its certificate into dir.
func Start(dir string) (*Service, error) {
	s := &Service{dir: dir, systems: map[string]*System{}}
	root := func(w http.ResponseWriter, _ *http.Request) { answer(w, serviceRoot) }
	routes := http.NewServeMux()
	routes.HandleFunc("GET /redfish/v1", root)
	routes.HandleFunc("GET /redfish/v1/{$}", root)
	routes.HandleFunc("POST /redfish/v1/Sessions", func(http.ResponseWriter, *http.Request) { s.Sessions.Add(1) })
	routes.HandleFunc("GET /redfish/v1/Systems", s.list)
	routes.HandleFunc("GET /redfish/v1/Systems/{name}", s.guarded(s.read))
	routes.HandleFunc("POST /redfish/v1/Oem/{name}/Reset", s.guarded(s.reset))
	routes.HandleFunc("GET "+taskPath, func(w http.ResponseWriter, _ *http.Request) { answer(w, failedTask) })
	s.server = httptest.NewUnstartedServer(routes)
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
	return s, errors.Join(
		os.WriteFile(filepath.Join(dir, "bmc-password"), []byte(Password+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "bmc-ca.pem"), certificate, 0o600))
}

// Stop closes the service and all its connections.
func (s *Service) Stop() {
	_ = s.server.Config.Close()
	s.server.Close()
}

// Port is the port that the service listens on.
func (s *Service) Port() int { return s.server.Listener.Addr().(*net.TCPAddr).Port }

// Entry returns a system's entry for a device file, as a line of YAML.
func (s *Service) Entry(name string) string {
	return fmt.Sprintf(`{redfish: {url: "%s/redfish/v1/Systems/%s", username: %s, passwordFile: %q, caFile: %q}}`,
		s.server.URL, name, Username, filepath.Join(s.dir, "bmc-password"), filepath.Join(s.dir, "bmc-ca.pem"))
}

// Dir holds the password and CA files that an entry names.
func (s *Service) Dir() string { return s.dir }

// WriteFile writes a device file, given each node's entries.
func WriteFile(path string, entries map[string][]string) error {
	text := "apiVersion: node-lifecycle-manager.io/v1alpha1\nkind: FenceDevices\nnodes:\n"
	for _, node := range slices.Sorted(maps.Keys(entries)) {
		text += fmt.Sprintf("  %s: [%s]\n", node, strings.Join(entries[node], ", "))
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// Set changes a system, which is On if it is new, and returns a copy.
func (s *Service) Set(name string, change func(*System)) System {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.systems[name] == nil {
		s.systems[name] = &System{PowerState: On}
	}
	change(s.systems[name])
	return *s.systems[name]
}

// Get returns a copy of a system.
func (s *Service) Get(name string) System { return s.Set(name, func(*System) {}) }

// SetPower sets what a system says, without calling its OnReset.
func (s *Service) SetPower(name, state string) {
	s.Set(name, func(system *System) { system.PowerState = state })
}

// guarded lets a request through if it has the password and its system is not dark.
func (s *Service) guarded(next func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		user, password, _ := r.BasicAuth()
		switch {
		case user != Username || password != Password:
			s.Refused.Add(1)
			// Some firmware repeats what it was told.
			http.Error(w, "wrong password "+password, http.StatusUnauthorized)
		case s.Get(name).Dark:
			for s.Get(name).Dark && r.Context().Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			panic(http.ErrAbortHandler)
		default:
			next(w, r, name)
		}
	}
}

func (s *Service) list(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var members []string
	for _, name := range slices.Sorted(maps.Keys(s.systems)) {
		members = append(members, fmt.Sprintf(`{"@odata.id": "/redfish/v1/Systems/%s"}`, name))
	}
	answer(w, `{"Members": [`+strings.Join(members, ", ")+`]}`)
}

func (s *Service) read(w http.ResponseWriter, _ *http.Request, name string) {
	system := s.Set(name, func(system *System) { system.Asked = append(system.Asked, time.Now()) })
	if system.OnAsk != nil {
		system.OnAsk()
	}
	system = s.Get(name)
	resetTypes := `"On", "ForceOff"`
	if !system.NoShutdown {
		resetTypes += `, "GracefulShutdown"`
	}
	answer(w, fmt.Sprintf(systemFormat, name, system.PowerState, system.UUID, resetTypes))
}

func (s *Service) reset(w http.ResponseWriter, r *http.Request, name string) {
	var body struct{ ResetType string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	system := s.Set(name, func(system *System) { system.Resets = append(system.Resets, body.ResetType) })
	state := stateAfter[body.ResetType]
	isShutdown := body.ResetType == gracefulShutdown
	ignored := system.Deaf || (isShutdown && system.Hung)
	switch {
	case state == "", isShutdown && system.NoShutdown:
		w.WriteHeader(http.StatusBadRequest)
		return
	case state == system.PowerState:
		w.WriteHeader(http.StatusConflict)
		return
	case system.FailsTasks:
		w.Header().Set("Location", taskPath)
		w.WriteHeader(http.StatusAccepted)
		return
	case !ignored:
		if system.OnReset != nil {
			system.OnReset(state == On)
		}
		s.SetPower(name, state)
	}
	w.WriteHeader(http.StatusNoContent)
}

func answer(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, body) // Fails only if the client has gone.
}
