package check

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// cannedServer answers by the last element of the path, and is away while it has no answers.
type cannedServer struct {
	mu       sync.Mutex
	answers  map[string]string
	requests map[string]int
}

func (s *cannedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := path.Base(r.URL.Path)
	if s.answers == nil {
		return nil, errors.New("away")
	}
	s.requests[name]++
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(s.answers[name])),
	}, nil
}

func (s *cannedServer) serve(controllers string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod := `{"spec": {"containers": [{"args": ["--controllers=` + controllers + `"]}]}}`
	s.answers = map[string]string{
		"version":                  `{"gitVersion": "v1.37.2"}`,
		"v1alpha1":                 `{}`,
		"selfsubjectaccessreviews": `{"status": {"allowed": true}}`,
		"leases":                   `{"items": [{"spec": {"leaseDurationSeconds": 40}}]}`,
		"pods":                     `{"items": [` + pod + `]}`,
	}
}

func TestMonitorLogsChangesAndIsCheap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		expectLines := func(text string, want int) {
			t.Helper()
			synctest.Wait()
			logged := logger.GetSink().(ktesting.Underlier).GetBuffer().String()
			if got := strings.Count(logged, text); got != want {
				t.Errorf("logged %q %d times, want %d", text, got, want)
			}
		}
		server := &cannedServer{requests: map[string]int{}}
		opts := options.New()
		opts.PodEvictionTimeout = time.Hour
		ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logger))
		defer cancel()
		config := &rest.Config{Host: "http://127.0.0.1:1", Transport: server, QPS: -1}
		go Monitor(ctx, config, opts, func(records.BuiltIn) {})

		time.Sleep(time.Minute + time.Second)
		expectLines("over 5m", 1)
		expectLines("Check ", 0)

		server.serve("*")
		time.Sleep(10 * time.Minute)
		expectLines("Check passed", 5)
		expectLines("Check failed", 2)

		server.serve("*,-nodelifecycle,-taint-eviction-controller")
		time.Sleep(10 * time.Minute)
		expectLines("Check passed", 7)
		expectLines("Check failed", 2)

		want := map[string]int{
			"version": 20, "pods": 20, "v1alpha1": 20, "node-lifecycle-manager-scoped-pauses": 20,
			"leases": 1, "node-lifecycle-manager-status": 1, "selfsubjectaccessreviews": len(permissionsFor(opts)) + 1,
		}
		if diff := cmp.Diff(want, server.requests); diff != "" {
			t.Errorf("requests (-want +got):\n%s", diff)
		}
	})
}
