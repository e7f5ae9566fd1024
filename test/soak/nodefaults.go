package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// killKubelets has some return just before their deadline, and some by way of Ready=False.
func (s *soak) killKubelets(ctx context.Context, d dice) error {
	nodes := someOf(d, s.mortalNodes(), d.between(2, 6))
	silentFor := d.seconds(4, 20)
	bootingFor := d.seconds(0, 6)
	returnsReady := d.oneIn(3)
	s.logFault("kubelets die", "%v for %v", nodes, silentFor)

	s.silence(nodes...)
	if err := sleep(ctx, silentFor); err != nil {
		return err
	}
	s.setReady(nodes, returnsReady)
	s.resume(nodes...)
	if err := sleep(ctx, bootingFor); err != nil {
		return err
	}
	s.setReady(nodes, true)
	return nil
}

// failKubelets has nodes post Ready=False, and then die.
func (s *soak) failKubelets(ctx context.Context, d dice) error {
	nodes := someOf(d, s.mortalNodes(), d.between(1, 3))
	notReadyFor := d.seconds(1, 6)
	silentFor := d.seconds(0, 10)
	s.logFault("nodes not ready", "%v for %v, then silent for %v", nodes, notReadyFor, silentFor)

	s.setReady(nodes, false)
	if err := sleep(ctx, notReadyFor); err != nil {
		return err
	}
	s.silence(nodes...)
	s.setReady(nodes, true) // They post this when they return.
	if err := sleep(ctx, silentFor); err != nil {
		return err
	}
	s.resume(nodes...)
	return nil
}

// loseZone silences a whole zone, which is tainted at its rate, or most of one, which is braked.
func (s *soak) loseZone(ctx context.Context, d dice) error {
	zone := s.zoneOf(oneOf(d, s.allNodes()...))
	members := s.nodesIn(zone)
	percent := oneOf(d, 75, 100)
	nodes := someOf(d, members, len(members)*percent/100)
	length := d.seconds(14, 22)
	s.logFault("zone outage", "%d nodes of %s for %v", len(nodes), zone, length)
	return s.silenceFor(ctx, length, nodes)
}

// silenceMost trips the mass silence hold, and with every node the full-disruption brake too.
func (s *soak) silenceMost(ctx context.Context, d dice) error {
	percent := oneOf(d, 90, 100)
	nodes := someOf(d, s.allNodes(), s.nodes*percent/100)
	length := d.seconds(9, 14)
	s.logFault("mass silence", "%d nodes for %v", len(nodes), length)

	silentBefore := s.silences.among(nodes)
	newlySilent := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return slices.Contains(silentBefore, node)
	})
	// The hold is timed from before the silence, so that it ends before any kubelet returns.
	holdEnds := time.Now().Add(length)
	s.silence(nodes...)
	s.observer.MassSilence(newlySilent, time.Now(), holdEnds)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.resume(nodes...)
	return nil
}

// killPools keeps some nodes with policies silent past the flags' deadlines, and fills the spot queues.
func (s *soak) killPools(ctx context.Context, d dice) error {
	edge := s.someWith(d, pool("edge"), 2)
	spot := s.someWith(d, pool("spot"), 1+s.nodes/25)
	nodes := slices.Concat(edge, spot)
	length := d.seconds(16, 24)
	s.logFault("pool outage", "%v for %v", nodes, length)
	return s.silenceFor(ctx, length, nodes)
}

// sickenNodes posts the condition on more nodes than maxAffected allows, and on one that has no rule.
func (s *soak) sickenNodes(ctx context.Context, d dice) error {
	withRule := s.someWith(d, pool("gpu"), 3)
	withoutRule := s.someWith(d, pool("plain"), 1)
	nodes := slices.Concat(withRule, withoutRule)
	length := d.seconds(2, 20)
	s.logFault("nodes sick", "%v for %v", nodes, length)

	s.setSickness(nodes, corev1.ConditionTrue)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.setSickness(nodes, corev1.ConditionFalse)
	return nil
}

// degradeNodes starves two nodes of one zone, of which only one may be tainted, and makes a third flap.
func (s *soak) degradeNodes(ctx context.Context, d dice) error {
	names := s.allNodes()
	starved := []string{names[0], names[zoneCount]}
	flapping := names[1]
	length := min(d.seconds(40, 70), s.duration)
	s.logFault("nodes degraded", "%v starved and %s flapping for %v", starved, flapping, length)

	stopFlapping := s.fleet.Kubelet(flapping).Flap(2*time.Second, 2*time.Second)
	defer stopFlapping()
	s.setRenewInterval(starved, rules.Grace*3/4)
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.setRenewInterval(starved, rules.RenewInterval)
	return nil
}

// replaceNodes deletes nodes, and registers new ones under their names. Some find their old Lease.
func (s *soak) replaceNodes(ctx context.Context, d dice) error {
	names := someOf(d, s.replaceableNodes(), 3)
	s.logFault("nodes replaced", "%v", names)
	for _, name := range names {
		awayFor := d.seconds(0, 2)
		keepLease := d.oneIn(2)
		s.fleet.Kubelet(name).Stop()
		if err := retry(ctx, func() error { return s.replaceNode(ctx, name, awayFor, keepLease) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) replaceNode(ctx context.Context, name string, awayFor time.Duration, keepLease bool) error {
	err := s.cp.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if ignoreNotFound(err) != nil {
		return err
	}
	if !keepLease {
		err := s.cp.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, name, metav1.DeleteOptions{})
		if ignoreNotFound(err) != nil {
			return err
		}
	}
	if err := sleep(ctx, awayFor); err != nil {
		return err
	}
	_, err = s.fleet.Register(ctx, s.newNode(name))
	return err
}
