package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// servedEvery puts one pod in five behind a Service.
const servedEvery = 5

// measureTraffic loses a zone, and compares the time until its Services are clear of it with that for all its pods.
func measureTraffic(ctx context.Context, b *bench, r *result) error {
	served := sets.New[string]()
	o := outage{grace: 20 * time.Second, subjects: slices.DeleteFunc(b.subjects(), func(s subject) bool { return s != ours })}
	apps := sets.New[string]()
	for i := 0; i < r.Nodes; i += zoneCount {
		o.victims = append(o.victims, i)
		for slot := servedEvery - 1; slot < podsPerNode; slot += servedEvery {
			pod := newPod(i, slot, metav1.Now())
			served.Insert(pod.Name)
			apps.Insert(pod.Labels[appLabel])
		}
	}
	o.prepare = func(ctx context.Context, c *cluster) (err error) {
		for app := range apps {
			_, failure := c.Client.CoreV1().Services(metav1.NamespaceDefault).Create(ctx, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Name: app},
				Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{appLabel: app}},
			}, metav1.CreateOptions{})
			err = errors.Join(err, failure)
		}
		return err
	}
	r.Title = fmt.Sprintf("a zone dies, %d of %d nodes and %d pods, %d of them behind Services", len(o.victims), r.Nodes, len(o.victims)*podsPerNode, len(served))
	return o.run(ctx, b, r, func(s subject, seen *reactions, _ []request) {
		traffic := maps.Clone(seen.notReady)
		maps.DeleteFunc(traffic, func(pod string, _ reaction) bool { return !served.Has(pod) })
		all := slices.Max(seen.timeline(seen.notReady))
		r.add(figure{Measure: "first deadline to the last pod not ready", Unit: "s"}, s, all)
		r.add(figure{Measure: "the same for pods behind Services", Unit: "s", Limit: new(0.3 * all)}, s, slices.Max(seen.timeline(traffic)))
	})
}
