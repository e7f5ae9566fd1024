package nodelifecycle

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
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
	stuckAfter = 30 * time.Second
	// A refusal is lasting once it has been repeated for lastingAfter. It is
	// forgotten after forgetAfter, which is longer than any backoff.
	lastingAfter = 5 * time.Second
	forgetAfter  = 30 * time.Second
)

// Live returns an error if the loop is stuck. An absent API server is no reason to restart us.
func (c *Controller) Live() error {
	if turned := c.loop.turned.Load(); turned != nil && time.Since(*turned) > stuckAfter {
		return fmt.Errorf("the decision loop has not turned for %v", time.Since(*turned).Round(time.Second))
	}
	return nil
}

// Ready returns an error until the caches are synced, and while the API server keeps refusing us.
func (c *Controller) Ready() error {
	if refused := c.access.lasting(time.Now()); len(refused) > 0 {
		return errors.New("unauthorized or forbidden: " + strings.Join(refused, ", "))
	}
	select {
	case <-c.loop.synced:
		return nil
	default:
		return errors.New("caches are not synced")
	}
}

// accessMonitor notices the kinds of request that we lack the right to make.
type accessMonitor struct {
	mu      sync.Mutex
	refused map[string]refusal
}

type refusal struct{ first, last time.Time }

func (m *accessMonitor) note(kind string, refused bool, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !refused {
		delete(m.refused, kind)
		return
	}
	r := m.refused[kind]
	if now.Sub(r.last) > forgetAfter {
		r.first = now
	}
	r.last = now
	m.refused[kind] = r
}

func (m *accessMonitor) lasting(now time.Time) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.refused)), func(kind string) bool {
		r := m.refused[kind]
		return r.last.Sub(r.first) < lastingAfter || now.Sub(r.last) > forgetAfter
	})
}

func (m *accessMonitor) wrap(next http.RoundTripper) http.RoundTripper { return monitored{m, next} }

type monitored struct {
	monitor *accessMonitor
	next    http.RoundTripper
}

var requestKinds = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (t monitored) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if err != nil || response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return response, err
	}
	// Bad credentials concern every kind of request, and any success disproves them.
	unauthorized := response.StatusCode == http.StatusUnauthorized
	t.monitor.note("every request", unauthorized, time.Now())
	if info, err := requestKinds.NewRequestInfo(req); err == nil && !unauthorized && !optional(info) {
		kind := strings.TrimSuffix(info.Verb+" "+info.Resource+"/"+info.Subresource, "/")
		if info.Resource == "leases" {
			kind += " in " + info.Namespace
		}
		if info.Resource == "configmaps" {
			kind += " " + info.Name // Each record has a right of its own.
		}
		t.monitor.note(kind, deniesAccess(response), time.Now())
	}
	return response, nil
}

// optional reports whether a request needs a right without which every node and pod is still looked after.
func optional(info *request.RequestInfo) bool {
	isHistory := info.Resource == "configmaps" && strings.HasSuffix(info.Name, records.Home{}.HistoryName())
	return isHistory || slices.Contains([]string{"services", "volumeattachments", "persistentvolumes"}, info.Resource)
}

// deniesAccess tells a lack of rights from a webhook or policy that refuses one
// object, which answers 403 as well.
func deniesAccess(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return false
	}
	const enough = 4096
	body := bufio.NewReaderSize(response.Body, enough)
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	start, _ := body.Peek(enough)
	return !writer.DeniedByAdmission(string(start)) && !bytes.Contains(start, []byte("being terminated"))
}
