package pause

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

// newPauser returns a Pauser in a cluster with one node and no leader, and what the Pauser has said.
// Its clock must be synctest's, which starts at 2000-01-01T00:00:00Z.
func newPauser() (*Pauser, *[]string) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"rack": "7"}}}
	said := &[]string{}
	return &Pauser{
		Reader: &status.Reader{Client: fake.NewClientset(node), Home: records.Home{Namespace: "ns", Name: "manager"}},
		Say:    func(line string) { *said = append(*said, line) },
		Warn:   func(string) {},
	}, said
}

func TestEveryScopeIsPausedReplacedAndResumedAlike(t *testing.T) {
	for scope, want := range map[status.Scope]struct{ paused, resumed string }{
		status.WholeCluster:  {"Paused until ", "Resumed. "},
		{Node: "a"}:          {"Paused node a until ", "Resumed node a. "},
		{Selector: "rack=7"}: {"Paused selector rack=7 (matching nodes: 1) until ", "Resumed selector rack=7. "},
	} {
		t.Run(scope.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pauser, said := newPauser()
				scopes := []status.Scope{scope}
				must(t, pauser.Pause(t.Context(), scopes, time.Hour, "first"))
				must(t, pauser.Pause(t.Context(), scopes, time.Minute, "second"))
				must(t, pauser.Resume(t.Context(), scopes))
				must(t, pauser.Resume(t.Context(), scopes))

				expectPrefixes(t, *said,
					want.paused+"2000-01-01T01:00:00Z",
					want.paused+"2000-01-01T00:01:00Z",
					"Replaced the pause of "+scope.String()+" until 2000-01-01T01:00:00Z (first). "+
						"The new one ends 59m0s",
					want.resumed,
					"There is no pause of "+scope.String()+".",
				)
			})
		})
	}
}

func TestResumeNamesThePausesThatRemain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauser, said := newPauser()
		for _, scope := range []status.Scope{{Node: "a"}, {Selector: "rack=7"}, status.WholeCluster} {
			must(t, pauser.Pause(t.Context(), []status.Scope{scope}, time.Hour, "work"))
		}
		*said = nil
		must(t, pauser.Resume(t.Context(), []status.Scope{{Node: "a"}}))
		expectPrefixes(t, *said, "Resumed node a.", "Still paused: the whole cluster", "Still paused: selector rack=7")
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectPrefixes(t *testing.T, lines []string, prefixes ...string) {
	t.Helper()
	if !slices.EqualFunc(lines, prefixes, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant lines that start with:\n%s", strings.Join(lines, "\n"), strings.Join(prefixes, "\n"))
	}
}
