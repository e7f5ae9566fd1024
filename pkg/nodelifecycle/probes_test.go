package nodelifecycle

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type answer struct {
	code int
	body string
}

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: a.code, Body: io.NopCloser(strings.NewReader(a.body))}, nil
}

func syncedController() *Controller {
	c := &Controller{loop: &loop{synced: make(chan struct{})}, access: &accessMonitor{refused: map[string]refusal{}}}
	close(c.loop.synced)
	return c
}

func TestLivenessFailsWhenTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := syncedController()
		c.loop.turned.Store(new(time.Now()))
		time.Sleep(stuckAfter)
		before := c.Live()
		time.Sleep(time.Second)
		if after := c.Live(); before != nil || after == nil {
			t.Errorf("got %v, then %v", before, after)
		}
	})
}

func TestReadinessFailsOnlyForLastingLackOfRights(t *testing.T) {
	for refusal, wantReady := range map[answer]bool{
		{401, ""}: false,
		{403, `nodes "a" is forbidden: User "u" cannot patch resource "nodes"`}: false,
		{403, `admission webhook "w" denied the request`}:                       true,
		{503, ""}: true,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := syncedController()
			send := func(a answer) {
				response, err := c.access.wrap(a).RoundTrip(httptest.NewRequest(http.MethodPatch, "/api/v1/nodes/a", nil))
				if err != nil {
					t.Fatal(err)
				}
				if body, err := io.ReadAll(response.Body); err != nil || string(body) != a.body || response.Body.Close() != nil {
					t.Errorf("the body became %q, %v", body, err)
				}
			}
			send(refusal)
			once := c.Ready()
			time.Sleep(lastingAfter)
			send(refusal)
			lasting := c.Ready()
			send(answer{200, ""})
			if after := c.Ready(); once != nil || (lasting == nil) != wantReady || after != nil {
				t.Errorf("%v: after one %v, when lasting %v, after a success %v", refusal, once, lasting, after)
			}
		})
	}
}

func TestReadinessFailsWhilePoliciesOrScopedPausesAreForbidden(t *testing.T) {
	const records = "/api/v1/namespaces/kube-system/configmaps/node-lifecycle-manager"
	for _, path := range []string{"/apis/node-lifecycle-manager.io/v1alpha1/nodelifecyclepolicies", records + "-scoped-pauses"} {
		synctest.Test(t, func(t *testing.T) {
			c := syncedController()
			get := func(path string, code int) {
				response, err := c.access.wrap(answer{code: code}).RoundTrip(httptest.NewRequest(http.MethodGet, path, nil))
				if err != nil || response.Body.Close() != nil {
					t.Fatal(err)
				}
			}
			for range 2 {
				time.Sleep(lastingAfter)
				get(path, http.StatusForbidden)
				get(records+"-pause", http.StatusOK)
			}
			if c.Ready() == nil {
				t.Errorf("ready although %s is forbidden", path)
			}
		})
	}
}
