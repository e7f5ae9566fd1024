package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

// gateway ignores Accept, and answers with whole policies.
type gateway struct{ priority int32 }

func (g *gateway) RoundTrip(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	_, err := fmt.Fprintf(answer, `{"apiVersion": "node-lifecycle-manager.io/v1alpha1", "kind": "NodeLifecyclePolicyList",
		"items": [{"metadata": {"name": "edge", "resourceVersion": "%[1]d"}, "spec": {"priority": %[1]d}}]}`, g.priority)
	return answer.Result(), err
}

func TestPoliciesAreFollowedWhereMetadataAloneIsNotServed(t *testing.T) {
	g := &gateway{}
	client, err := NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: g}, rate.NewLimiter(rate.Inf, 1))
	if err != nil {
		t.Fatal(err)
	}
	for g.priority = 1; g.priority <= 2; g.priority++ {
		look, _ := client.ReadPolicies(t.Context(), true)
		if look.Err != nil || len(look.Items) != 1 || look.Items[0].Spec.Priority != g.priority {
			t.Fatalf("got %+v, want one policy of priority %d", look, g.priority)
		}
	}
}
