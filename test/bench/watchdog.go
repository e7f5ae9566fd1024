package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

const (
	watchdogPolicy = `
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata: {name: edge}
spec: {allNodes: true, fencing: {watchdog: {accept: Any, resetAfter: %v}}}`

	databaseManifest = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: default}
spec:
  replicas: %d
  podManagementPolicy: Parallel
  serviceName: database
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec: {containers: [{name: app, image: example.invalid/app}]}`

	databaseSelector  = "app=database"
	defaultResetAfter = 10 * time.Second
)

// watchdogFailover cuts the power of some nodes that each run a pod of one StatefulSet.
type watchdogFailover struct {
	figure      figure
	resetAfter  time.Duration
	withBMC     bool
	podsPerNode int
	// wholeZone kills a third of the nodes, and not just one.
	wholeZone bool
}

func measureWatchdog(ctx context.Context, b *bench, r *result) error {
	r.Title = "a StatefulSet's node dies, with the watchdog agent"
	seconds := func(measure string, limit float64) figure { return figure{Measure: measure, Unit: "s"}.atMost(limit) }
	for _, f := range []watchdogFailover{
		{figure: seconds("power cut to the replacement pod, with no BMC", 22), resetAfter: defaultResetAfter},
		{figure: seconds("the same with resetAfter: 3s", 15), resetAfter: 3 * time.Second},
		{figure: seconds("the same with a BMC", 5), resetAfter: defaultResetAfter, withBMC: true},
	} {
		if err := f.measure(ctx, b, r); err != nil {
			return err
		}
	}
	return nil
}

func measureWatchdogZone(ctx context.Context, b *bench, r *result) error {
	r.Title = "a zone of three loses power, with the watchdog agent, no BMC and 30 pods a node"
	last := figure{Measure: "power cut to the last replacement of a StatefulSet's pod", Unit: "s"}.atMost(30)
	zone := watchdogFailover{figure: last, resetAfter: defaultResetAfter, podsPerNode: 29, wholeZone: true}
	return zone.measure(ctx, b, r)
}

func (f watchdogFailover) measure(ctx context.Context, b *bench, r *result) error {
	return b.withAgents(ctx, r, f, func(ctx context.Context, a *agents) error {
		victims := []int{0}
		for i := zoneCount; f.wholeZone && i < r.Nodes; i += zoneCount {
			victims = append(victims, i)
		}
		if err := a.runDatabase(ctx, victims); err != nil {
			return err
		}
		// The replacements are the pods that have no node.
		options := metav1.ListOptions{LabelSelector: databaseSelector, FieldSelector: "spec.nodeName="}
		replacements, err := a.Client.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, options)
		if err != nil {
			return err
		}
		defer replacements.Stop()

		log.Printf("  Cutting the power of %d nodes", len(victims))
		died := time.Now()
		var cuts errgroup.Group
		for _, i := range victims {
			cuts.Go(func() error {
				a.machines[i].PowerOff()
				a.bmc.SetPower(nodeName(i), bmc.Off)
				return nil
			})
		}
		err = errors.Join(cuts.Wait(), awaitAdded(replacements, len(victims)))
		r.add(f.figure, ours, time.Since(died).Seconds())
		return err
	})
}

func awaitAdded(events watch.Interface, count int) error {
	giveUp := time.After(2 * time.Minute)
	for count > 0 {
		select {
		case event, open := <-events.ResultChan():
			if !open {
				return errors.New("the watch of the pods has ended")
			}
			if event.Type == watch.Added {
				count--
			}
		case <-giveUp:
			return fmt.Errorf("%d pods were never replaced", count)
		}
	}
	return nil
}

// runDatabase gives some nodes a pod of a StatefulSet each, and waits until they are armed and all is calm.
func (a *agents) runDatabase(ctx context.Context, nodes []int) error {
	// At its default rate limit, the StatefulSet controller would be what is measured.
	_, err := a.StartControllerManager(a.Config,
		"--controllers=statefulset", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=300")
	if err != nil {
		return err
	}
	if err := harness.Apply(ctx, a.Config, fmt.Appendf(nil, databaseManifest, len(nodes))); err != nil {
		return err
	}
	for ordinal, node := range nodes {
		binding := &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: nodeName(node)}}
		binding.Name = fmt.Sprint("database-", ordinal)
		bound := func() bool {
			return a.Client.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, binding, metav1.CreateOptions{}) == nil
		}
		if err := pollClosely(ctx, bound); err != nil {
			return err
		}
	}
	return a.awaitArmed(ctx, nodes)
}
