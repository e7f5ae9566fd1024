package check

import (
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func TestStaleLeaseDurations(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		kubelet string
		// The Lease declares 10 s. It looks this old, and is renewed a second later with this gap.
		age, gap time.Duration
		want     Result
		takes    time.Duration
	}{
		"a raised setting":       {"v1.33.4", 24 * s, 25 * s, Warn, s},
		"a kubelet that is new":  {"v1.34.0", 24 * s, 25 * s, Pass, s},
		"a clock that is behind": {"v1.33.4", 24 * s, 10 * s, Pass, s},
		"a healthy node":         {"v1.33.4", 9 * s, 10 * s, Pass, 0},
		"a node long dead":       {"v1.33.4", time.Hour, 0, Pass, 0},
		"a node that just died":  {"v1.33.4", 24 * s, 0, Pass, requestTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				lease := func(age time.Duration) *coordinationv1.Lease {
					return &coordinationv1.Lease{
						ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: corev1.NamespaceNodeLease},
						Spec: coordinationv1.LeaseSpec{
							LeaseDurationSeconds: new(int32(40)),
							RenewTime:            &metav1.MicroTime{Time: began.Add(-age)},
						},
					}
				}
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
				node.Status.NodeInfo.KubeletVersion = test.kubelet
				client := fake.NewSimpleClientset(node, lease(test.age))
				leases := client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
				renewal := time.AfterFunc(s, func() {
					renewed := lease(test.age - test.gap)
					if _, err := leases.Update(t.Context(), renewed, metav1.UpdateOptions{}); err != nil {
						t.Error(err)
					}
				})
				defer renewal.Stop()

				c := &checker{client: client, opts: options.New()}
				got := c.checkLeaseDurations(t.Context())
				if got.Result != test.want || time.Since(began) != test.takes {
					t.Errorf("got %+v after %v, want %s after %v", got, time.Since(began), test.want, test.takes)
				}
			})
		})
	}
}
