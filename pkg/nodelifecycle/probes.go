package nodelifecycle

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/writer"
)

const (
	// stuckAfter is how long the loop may go without a turn before the process should be restarted.
	stuckAfter = 30 * time.Second
	// lastingAfter is how long a refusal must have been repeated before the replica is not ready.
	lastingAfter = 5 * time.Second
	// forgetAfter is how long a refusal counts if it is not repeated. It is longer than any backoff.
	forgetAfter = 30 * time.Second
)

// Live returns an error if the loop is stuck. An absent API server is no reason to restart us.
func (c *Controller) Live() error {
	if idle := c.driver.loop.SinceLastTurn(); idle > stuckAfter {
		return fmt.Errorf("the decision loop has not turned for %v", idle.Round(time.Second))
	}
	return nil
}

// Ready returns an error until the caches are synced, and while the API server keeps refusing us.
func (c *Controller) Ready() error {
	if refused := c.access.lasting(time.Now()); len(refused) > 0 {
		return errors.New("unauthorized or forbidden: " + strings.Join(refused, ", "))
	}
	if !c.driver.isSynced() {
		return errors.New("caches are not synced")
	}
	return nil
}

// accessMonitor notices the kinds of request that we lack the right to make.
type accessMonitor struct {
	mu      sync.Mutex
	refused map[string]refusal
}

// refusal is an unbroken series of refused requests of one kind.
type refusal struct {
	first, last time.Time
}

func (r refusal) forgotten(now time.Time) bool {
	return now.Sub(r.last) > forgetAfter
}

// note takes in the answer to one request.
func (m *accessMonitor) note(kind string, refused bool, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !refused {
		delete(m.refused, kind)
		return
	}
	series := m.refused[kind]
	if series.forgotten(now) {
		series.first = now
	}
	series.last = now
	m.refused[kind] = series
}

// lasting returns the kinds of request that keep being refused, in order.
func (m *accessMonitor) lasting(now time.Time) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var kinds []string
	for kind, series := range m.refused {
		if series.last.Sub(series.first) >= lastingAfter && !series.forgotten(now) {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

func (m *accessMonitor) wrap(next http.RoundTripper) http.RoundTripper {
	return monitoredTransport{monitor: m, next: next}
}

// monitoredTransport shows each answer of the API server to an accessMonitor.
type monitoredTransport struct {
	monitor *accessMonitor
	next    http.RoundTripper
}

var requestParser = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

func (t monitoredTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if err == nil {
		t.inspect(req, response)
	}
	return response, err
}

func (t monitoredTransport) inspect(req *http.Request, response *http.Response) {
	code := response.StatusCode
	saysNothingOfRights := code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
	if saysNothingOfRights {
		return
	}
	// Bad credentials concern every kind of request, and any other answer disproves them.
	unauthorized := code == http.StatusUnauthorized
	t.monitor.note("every request", unauthorized, time.Now())
	if unauthorized {
		return
	}
	info, err := requestParser.NewRequestInfo(req)
	if err != nil || optional(info) {
		return
	}
	t.monitor.note(kindOf(info), deniesAccess(response), time.Now())
}

// kindOf names a request as a role would, such as "patch nodes/status".
func kindOf(info *request.RequestInfo) string {
	kind := info.Verb + " " + path.Join(info.Resource, info.Subresource)
	switch info.Resource {
	case "leases":
		// Each namespace has a role of its own.
		kind += " in " + info.Namespace
	case "configmaps":
		// Each record has a right of its own.
		kind += " " + info.Name
	}
	return kind
}

// optional reports whether a request needs a right without which every node and pod is still looked after.
func optional(info *request.RequestInfo) bool {
	isHistory := info.Resource == "configmaps" && strings.HasSuffix(info.Name, records.Home{}.HistoryName())
	return isHistory || slices.Contains([]string{"services", "volumeattachments", "persistentvolumes"}, info.Resource)
}

// deniesAccess reports whether an answer means that we lack a right. A webhook that refuses one object answers 403
// as well, and so does a namespace that is being deleted.
func deniesAccess(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return false
	}
	message := peekAtBody(response)
	return !writer.DeniedByAdmission(message) && !strings.Contains(message, "being terminated")
}

// peekAtBody returns the start of a response's body, and leaves all of it to be read.
func peekAtBody(response *http.Response) string {
	const enough = 4096
	buffered := bufio.NewReaderSize(response.Body, enough)
	response.Body = struct {
		io.Reader
		io.Closer
	}{Reader: buffered, Closer: response.Body}
	// A shorter body makes Peek fail, and return what there is.
	start, _ := buffered.Peek(enough)
	return string(start)
}
