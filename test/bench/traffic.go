package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// servedEvery puts one pod in five behind a Service.
const servedEvery = 5

var (
	lastPodFigure       = figure{Measure: "first deadline to the last pod not ready", Unit: "s"}
	lastServedPodFigure = figure{Measure: "the same for pods behind Services", Unit: "s"}
)

// measureTraffic loses a zone, and compares the time until its Services are clear of it with that for all its pods.
func measureTraffic(ctx context.Context, b *bench, r *result) error {
	o := outage{grace: 20 * time.Second, victims: firstZone(r.Nodes)}
	served := servedPods(o.victims)
	o.prepare = func(ctx context.Context, c *cluster) error { return c.createServices(ctx, served) }
	r.Title = fmt.Sprintf("a zone dies, %d of %d nodes and %d pods, %d of them behind Services",
		len(o.victims), r.Nodes, o.podCount(), len(served))
	if !b.measures(ours) {
		return nil
	}
	got, err := o.run(ctx, b, r, ours)
	if err != nil {
		return err
	}

	seen := got.reactions
	servedMarks := reactionsByName{}
	for _, pod := range served {
		servedMarks[pod.Name] = seen.notReady[pod.Name]
	}
	lastPod := slices.Max(seen.timeline(seen.notReady))
	lastServedPod := slices.Max(seen.timeline(servedMarks))
	r.add(lastPodFigure, ours, lastPod)
	r.add(lastServedPodFigure.atMost(0.3*lastPod), ours, lastServedPod)
	return nil
}

// servedPods returns those pods of the given nodes that are to be behind a Service.
func servedPods(nodes []int) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, node := range nodes {
		for slot := servedEvery - 1; slot < podsPerNode; slot += servedEvery {
			pods = append(pods, newPod(node, slot, metav1.Now()))
		}
	}
	return pods
}

// createServices makes a Service for each application that the pods belong to.
func (c *cluster) createServices(ctx context.Context, pods []*corev1.Pod) error {
	apps := sets.New[string]()
	for _, pod := range pods {
		apps.Insert(pod.Labels[appLabel])
	}
	services := c.Client.CoreV1().Services(metav1.NamespaceDefault)
	for app := range apps {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: app},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{appLabel: app}},
		}
		if _, err := services.Create(ctx, service, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
