package status

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

func TestTextFromTheClusterStaysText(t *testing.T) {
	hostile := "é\x1b[2J\tcolumn\nrow\u202e"
	report := &Report{recorded: true, Status: records.Status{
		Leader: hostile, Warnings: []string{hostile}, Holds: []records.Hold{{Detail: hostile}},
		Nodes: []records.TroubledNode{{Name: hostile, Failure: hostile}},
	}}
	var out strings.Builder
	if err := table.Print(&out, 0, report.Tables(false)...); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(out.String(), `é\x1b[2J\tcolumn\nrow\u202e`); got != 5 || strings.ContainsAny(out.String(), "\x1b\t\u202e") {
		t.Errorf("escaped %d of 5:\n%s", got, out.String())
	}
}

func TestPodsOfANodeThatAwaitsItsTaint(t *testing.T) {
	report := &Report{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	report.focus(&kube.Node{Ready: v1.ConditionUnknown}, []v1.Pod{
		{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: v1.PodSpec{Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists}}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "c", DeletionTimestamp: &metav1.Time{}}},
	})
	for i, want := range []string{"which the node does not have yet", "for ever", "until its kubelet returns"} {
		if pod := report.Pods[i]; !strings.Contains(pod.Why, want) || !pod.Deadline.IsZero() {
			t.Errorf("got %+v, want no deadline and %q", pod, want)
		}
	}
}
