package policy

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

var (
	flags   = records.Settings{GracePeriod: metav1.Duration{Duration: 40 * time.Second}, StartupGracePeriod: metav1.Duration{Duration: time.Minute}}
	gpuPool = labels.Set{"pool": "gpu"}
	gpuNode = &kube.Node{Meta: kube.Meta{Name: "gpu-1"}, Labels: kube.ShareLabels(gpuPool)}
)

func forGPUs(name string, priority int32, grace api.Duration) records.Policy {
	return records.Policy{Name: name, Spec: api.Spec{NodeSelector: api.SelectLabel("pool", "gpu"), Priority: priority, GracePeriod: grace}}
}

func TestANodeFollowsOnePolicyByPriorityThenNameAndTheFlagsForTheRest(t *testing.T) {
	book := NewSet(flags)
	book.SetPolicies([]records.Policy{forGPUs("a", 0, "1s"), forGPUs("c", 5, "3s"), forGPUs("b", 5, "2s")})
	match := book.For(gpuNode)
	if s := match.Settings; s.Policy != "b" || s.GracePeriod != 2*time.Second || s.StartupGracePeriod != time.Minute || !slices.Equal(match.Outranked, []string{"c", "a"}) {
		t.Errorf("got %+v over %v, want b over c and a", s, match.Outranked)
	}
	if s := book.For(&kube.Node{}).Settings; s.Policy != "" || s.GracePeriod != 40*time.Second {
		t.Errorf("a node that none selects has %+v, want the flags", s)
	}
}

func TestSettingsKeepTheirAddressUntilAUsableVersionDiffers(t *testing.T) {
	book := NewSet(flags)
	book.SetPolicies([]records.Policy{forGPUs("a", 0, "60s")})
	first := book.For(gpuNode).Settings
	for _, step := range []struct {
		grace         api.Duration
		same, invalid bool
	}{{"1m", true, false}, {"soon", true, true}, {"0s", true, true}, {"2m", false, false}} {
		book.SetPolicies([]records.Policy{forGPUs("a", 0, step.grace)})
		if _, err := book.Of("a"); (book.For(gpuNode).Settings == first) != step.same || (err != nil) != step.invalid {
			t.Errorf("%+v: got %+v, %v", step, book.For(gpuNode).Settings, err)
		}
	}
}

func TestTheLongestPauseThatCoversANodeApplies(t *testing.T) {
	book, now := NewSet(flags), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	pauses := []records.ScopedPause{
		{Node: "gpu-1", Pause: records.Pause{Until: now.Add(time.Minute)}},
		{Selector: "pool=gpu", Pause: records.Pause{Until: now.Add(time.Hour)}},
		{Node: "other", Pause: records.Pause{Until: now.Add(2 * time.Hour)}},
	}
	book.SetPauses(pauses)
	if got := book.For(gpuNode).Pause; got == nil || *got != pauses[1] {
		t.Errorf("got %+v, want %+v", got, pauses[1])
	}
}
