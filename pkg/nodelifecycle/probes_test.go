package nodelifecycle

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// answer is a transport that always gives the same answer.
type answer struct {
	code int
	body string
}

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: a.code, Body: io.NopCloser(strings.NewReader(a.body))}, nil
}

// syncedController returns a Controller with full caches, which connects to nothing.
func syncedController() *Controller {
	c := &Controller{
		driver: newDriver(policy.ManagerSettings{}, nil, nil),
		access: &accessMonitor{refused: map[string]refusal{}},
	}
	close(c.driver.synced)
	return c
}

// get has a request answered, and checks that the client can still read the answer.
func get(t *testing.T, c *Controller, path string, with answer) {
	t.Helper()
	response, err := c.access.wrap(with).RoundTrip(httptest.NewRequest(http.MethodGet, path, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || string(body) != with.body {
		t.Errorf("the body became %q, %v", body, err)
	}
}

func TestLivenessFailsWhenTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := syncedController()
		c.driver.start(t.Context())
		time.Sleep(stuckAfter)
		if err := c.Live(); err != nil {
			t.Errorf("not live at the limit: %v", err)
		}
		time.Sleep(time.Second)
		if c.Live() == nil {
			t.Error("still live a second past the limit")
		}
	})
}

func TestReadinessFailsOnlyForLastingLackOfRights(t *testing.T) {
	tests := []struct {
		name      string
		refusal   answer
		wantReady bool
	}{
		{name: "bad credentials", refusal: answer{401, ""}},
		{name: "no right", refusal: answer{403, `nodes "a" is forbidden: User "u" cannot get resource "nodes"`}},
		{name: "a webhook", refusal: answer{403, `admission webhook "w" denied the request`}, wantReady: true},
		{name: "an outage", refusal: answer{503, ""}, wantReady: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := syncedController()
				get(t, c, "/api/v1/nodes/a", test.refusal)
				if err := c.Ready(); err != nil {
					t.Errorf("not ready after one refusal: %v", err)
				}
				time.Sleep(lastingAfter)
				get(t, c, "/api/v1/nodes/a", test.refusal)
				if err := c.Ready(); (err == nil) != test.wantReady {
					t.Errorf("after lasting refusals Ready returns %v, want ready: %t", err, test.wantReady)
				}
				get(t, c, "/api/v1/nodes/a", answer{200, ""})
				if err := c.Ready(); err != nil {
					t.Errorf("not ready after a success: %v", err)
				}
			})
		})
	}
}

func TestReadinessFailsWhilePoliciesOrScopedPausesAreForbidden(t *testing.T) {
	const (
		policies = "/apis/node-lifecycle-manager.io/v1alpha1/nodelifecyclepolicies"
		records  = "/api/v1/namespaces/kube-system/configmaps/node-lifecycle-manager"
	)
	for _, path := range []string{policies, records + "-scoped-pauses"} {
		synctest.Test(t, func(t *testing.T) {
			c := syncedController()
			for range 2 {
				time.Sleep(lastingAfter)
				get(t, c, path, answer{code: http.StatusForbidden})
				get(t, c, records+"-pause", answer{code: http.StatusOK})
			}
			if c.Ready() == nil {
				t.Errorf("ready although %s is forbidden", path)
			}
		})
	}
}
