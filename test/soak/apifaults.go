package main

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

// hinder tells the observer that changes may reach the managers late, until end is called.
func (s *soak) hinder(feeds ...observer.Feed) (end func()) {
	ended := s.observer.Hindered(time.Now(), feeds...)
	return func() { ended(time.Now()) }
}

func (s *soak) restartAPIServer(ctx context.Context, d dice) error {
	length := 2*rules.RenewInterval + d.seconds(0, 5)
	s.fault("API server restart", "away for %v", length)
	defer s.hinder(observer.PolicyFeed, observer.NodeFeed)()
	s.cp.StopAPIServer()
	if err := sleep(ctx, length); err != nil {
		return err
	}
	s.observer.APIServerAway(time.Now())
	defer s.journal.Print("END of the API server restart")
	return s.cp.StartAPIServer(ctx)
}

func (s *soak) fillEtcd(ctx context.Context, d dice) error {
	length := d.seconds(1, 7)
	s.fault("etcd out of space", "for %v", length)
	if err := s.cp.RefuseWrites(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	return s.cp.AcceptWrites(ctx)
}

// throughProxies applies a fault to the requests of both replicas for a while.
func (s *soak) throughProxies(ctx context.Context, length time.Duration, begin func(*proxy.Proxy) (end func())) error {
	for _, r := range s.replicas {
		defer begin(r.proxy)()
	}
	return sleep(ctx, length)
}

func someWatchedResources(d dice) []string {
	return someOf(d, []string{"leases", "nodes", "pods"}, 1+d.IntN(3))
}

func feedsOf(watched []string) []observer.Feed {
	if slices.Contains(watched, "nodes") {
		return []observer.Feed{observer.NodeFeed}
	}
	return nil
}

func (s *soak) stallWatches(ctx context.Context, d dice) error {
	resources, length := someWatchedResources(d), d.seconds(5, 13)
	s.fault("stalled watches", "%v for %v", resources, length)
	defer s.hinder(feedsOf(resources)...)()
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() { return p.Stall(proxy.Resource(resources...)) })
}

func someWrittenResources(d dice) []string {
	return someOf(d, []string{"nodes", "nodes/status", "pods", "pods/status", "pods/eviction", "events", "configmaps", "leases"}, 1+d.IntN(6))
}

func (s *soak) refuseRequests(ctx context.Context, d dice) error {
	resources := someWrittenResources(d)
	status, length := oneOf(d, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests), d.seconds(2, 7)
	s.fault("refused writes", "%v with %d for %v", resources, status, length)
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() {
		return p.Refuse(proxy.All(proxy.Writes, proxy.Resource(resources...)), status)
	})
}

// hangWrites lets none of them land, because the observer allows a write only rules.InFlight.
func (s *soak) hangWrites(ctx context.Context, d dice) error {
	resources, length := someWrittenResources(d), d.seconds(4, 14)
	s.fault("hanging writes", "%v for %v", resources, length)
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() {
		return p.Hang(proxy.All(proxy.Writes, proxy.Resource(resources...)))
	})
}

// shedLists does what priority and fairness does first under load.
func (s *soak) shedLists(ctx context.Context, d dice) error {
	resources, length := someWatchedResources(d), d.seconds(7, 16)
	s.fault("shed lists", "%v for %v", resources, length)
	defer s.hinder(feedsOf(resources)...)()
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() {
		return p.Refuse(proxy.All(proxy.Verb("list"), proxy.Resource(resources...)), http.StatusTooManyRequests)
	})
}

// hidePolicies must not be taken to mean that there are none.
func (s *soak) hidePolicies(ctx context.Context, d dice) error {
	status, length := oneOf(d, http.StatusForbidden, http.StatusInternalServerError, http.StatusTooManyRequests), d.seconds(5, 14)
	s.fault("unreadable policies", "with %d for %v", status, length)
	defer s.hinder(observer.PolicyFeed)()
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() { return p.Refuse(proxy.Resource(api.Resource.Resource), status) })
}

// slowRequests widens the gap between a look and the write that rests on it.
func (s *soak) slowRequests(ctx context.Context, d dice) error {
	delay, length := d.seconds(0.1, 0.6), d.seconds(3, 7)
	s.fault("slow requests", "by %v for %v", delay, length)
	defer s.hinder(observer.PolicyFeed, observer.NodeFeed)()
	return s.throughProxies(ctx, length, func(p *proxy.Proxy) func() { return p.Delay(proxy.Everything, delay) })
}

func (s *soak) killLeader(ctx context.Context, _ dice) error {
	return s.withLeader(ctx, "leader killed", func(r *replica, leader *process.Process) error {
		r.killed.Store(leader)
		leader.Kill()
		return nil
	})
}

func (s *soak) stopLeader(ctx context.Context, _ dice) error {
	return s.withLeader(ctx, "leader stopped", func(r *replica, leader *process.Process) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		r.stopped.Store(leader)
		_, err := leader.Terminate(ctx)
		return err
	})
}

// freezeLeader may be short enough for the leader to keep its Lease, or long enough for the standby to take it.
func (s *soak) freezeLeader(ctx context.Context, d dice) error {
	length := d.seconds(1, 10)
	return s.withLeader(ctx, "leader frozen", func(_ *replica, leader *process.Process) error {
		defer s.hinder(observer.PolicyFeed, observer.NodeFeed)()
		if err := leader.Freeze(); err != nil {
			return err
		}
		if err := sleep(ctx, length); err != nil {
			return err
		}
		s.journal.Print("END of the freeze")
		return leader.Thaw()
	})
}
