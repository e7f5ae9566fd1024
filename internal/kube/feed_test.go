package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

// exchange is a request that a scriptedServer expects, and its answer.
type exchange struct {
	request string
	status  int
	body    string
}

// scriptedServer answers requests in order. A request after the last exchange hangs until it is cancelled.
type scriptedServer struct {
	script   []exchange
	requests []string
}

func (s *scriptedServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.requests = append(s.requests, describeRequest(request))
	if len(s.script) == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	next := s.script[0]
	s.script = s.script[1:]
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	answer.WriteHeader(next.status)
	_, err := io.WriteString(answer, next.body)
	return answer.Result(), err
}

func describeRequest(request *http.Request) string {
	query := request.URL.Query()
	switch {
	case query.Has("sendInitialEvents"):
		return "stream"
	case query.Has("watch"):
		return "watch from " + query.Get("resourceVersion")
	case query.Has("continue"):
		return "page " + query.Get("continue")
	case query.Has("limit"):
		return "list"
	default:
		return "list unpaged"
	}
}

func describeUpdate(update Update) string {
	text := map[Source]string{Watched: "watched", Relisted: "relisted", Interrupted: "interrupted"}[update.Source]
	if update.Gone {
		text = "deleted"
	}
	for _, object := range update.Objects {
		text += " " + object.Identity().Name
	}
	return text
}

func leaseJSON(name string, version int) string {
	return fmt.Sprintf(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": {"name": %q, "resourceVersion": "%d"}}`, name, version)
}

func pageJSON(name string, version int, next string) string {
	return fmt.Sprintf(`{"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList",
		"metadata": {"resourceVersion": "%d", "continue": %q}, "items": [%s]}`, version, next, leaseJSON(name, 1))
}

func eventJSON(kind, object string) string {
	return fmt.Sprintf(`{"type": %q, "object": %s}`, kind, object)
}

const (
	expiredJSON   = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`
	endOfListJSON = `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": {"resourceVersion": "8", "annotations": {"k8s.io/initial-events-end": "true"}}}`
)

func TestFeed(t *testing.T) {
	listA := exchange{"list", 200, pageJSON("a", 5, "")}
	firstPage := exchange{"list", 200, pageJSON("a", 5, "2")}
	failedPage := exchange{"page 2", 500, ""}
	tests := []struct {
		name   string
		script []exchange
		// then is done once the script is over. lastRequests are those that come after the script.
		then         func(*Feed)
		lastRequests []string
		updates      []string
	}{
		{
			name: "a watch resumes from its last event or bookmark",
			script: []exchange{
				listA,
				{"watch from 5", 200, eventJSON("ADDED", leaseJSON("b", 6)) + eventJSON("DELETED", leaseJSON("a", 7))},
				{"watch from 7", 200, eventJSON("BOOKMARK", leaseJSON("", 9))},
			},
			lastRequests: []string{"watch from 9"},
			updates:      []string{"relisted a", "watched b", "deleted a", "interrupted", "interrupted"},
		},
		{
			name:         "an expired watch starts again from a list",
			script:       []exchange{listA, {"watch from 5", 200, eventJSON("ERROR", expiredJSON)}, listA},
			lastRequests: []string{"watch from 5"},
			updates:      []string{"relisted a", "relisted a"},
		},
		{
			name:         "a restart resumes the watch",
			script:       []exchange{listA},
			then:         func(feed *Feed) { feed.Restart(false) },
			lastRequests: []string{"watch from 5", "watch from 5"},
			updates:      []string{"relisted a", "interrupted"},
		},
		{
			name:         "a restart can ask for a new list",
			script:       []exchange{listA},
			then:         func(feed *Feed) { feed.Restart(true) },
			lastRequests: []string{"watch from 5", "list"},
			updates:      []string{"relisted a"},
		},
		{
			name: "a page that fails does not cost the pages before it",
			script: []exchange{
				firstPage, failedPage, failedPage, failedPage, failedPage, failedPage,
				{"stream", 500, ""},
				{"page 2", 200, pageJSON("b", 5, "")},
			},
			lastRequests: []string{"watch from 5"},
			updates:      []string{"relisted a b"},
		},
		{
			name: "a list that is refused twice is streamed",
			script: []exchange{
				{"list", 429, ""},
				{"list", 429, ""},
				{"stream", 200, eventJSON("ADDED", leaseJSON("a", 3)) + eventJSON("BOOKMARK", endOfListJSON)},
			},
			lastRequests: []string{"watch from 8"},
			updates:      []string{"relisted a"},
		},
		{
			name: "pages that expire give way to one answer",
			script: []exchange{
				firstPage,
				{"page 2", 410, expiredJSON},
				{"stream", 500, ""},
				{"list unpaged", 200, pageJSON("b", 6, "")},
			},
			lastRequests: []string{"watch from 6"},
			updates:      []string{"relisted b"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &scriptedServer{script: test.script}
				config := &rest.Config{Host: "http://127.0.0.1", Transport: server}
				client, err := NewClient(config, rate.NewLimiter(rate.Inf, 1))
				if err != nil {
					t.Fatal(err)
				}
				var updates []string
				feed := NewFeed(client, Leases, func(update Update) {
					updates = append(updates, describeUpdate(update))
				})
				go feed.Run(t.Context())
				time.Sleep(10 * time.Second)
				if test.then != nil {
					test.then(feed)
					time.Sleep(10 * time.Second)
				}
				synctest.Wait()

				var requests []string
				for _, exchange := range test.script {
					requests = append(requests, exchange.request)
				}
				requests = append(requests, test.lastRequests...)
				if diff := cmp.Diff(requests, server.requests); diff != "" {
					t.Errorf("requests (-want +got):\n%s", diff)
				}
				if diff := cmp.Diff(test.updates, updates); diff != "" {
					t.Errorf("updates (-want +got):\n%s", diff)
				}
			})
		})
	}
}
