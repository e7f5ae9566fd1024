package main

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/soak/observer"
)

var (
	watchedResources = []string{"leases", "nodes", "pods"}
	writtenResources = []string{
		"nodes", "nodes/status", "pods", "pods/status", "pods/eviction", "events", "configmaps", "leases",
	}
	allFeeds = []observer.Feed{observer.PolicyFeed, observer.NodeFeed}
)

// hinder tells the observer that changes may reach the managers late, until end is called.
func (s *soak) hinder(feeds ...observer.Feed) (end func()) {
	ended := s.observer.Hindered(time.Now(), feeds...)
	return func() { ended(time.Now()) }
}

// feedsOf returns the feeds that depend on some watched resources.
func feedsOf(watched []string) []observer.Feed {
	if slices.Contains(watched, "nodes") {
		return []observer.Feed{observer.NodeFeed}
	}
	return nil
}

func (s *soak) restartAPIServer(ctx context.Context, d dice) error {
	length := 2*rules.RenewInterval + d.seconds(0, 5)
	s.logFault("API server restart", "away for %v", length)
	endHindrance := s.hinder(allFeeds...)
	defer endHindrance()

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
	s.logFault("etcd out of space", "for %v", length)
	if err := s.cp.RefuseWrites(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, length); err != nil {
		return err
	}
	return s.cp.AcceptWrites(ctx)
}

// proxyFault begins a fault at one replica's proxy.
type proxyFault func(*proxy.Proxy) (end func())

// atBothProxies applies a fault to the requests of both replicas for a while. Meanwhile it hinders the given feeds.
func (s *soak) atBothProxies(
	ctx context.Context, length time.Duration, begin proxyFault, feeds ...observer.Feed,
) error {
	endHindrance := s.hinder(feeds...)
	defer endHindrance()
	for _, r := range s.replicas {
		end := begin(r.proxy)
		defer end()
	}
	return sleep(ctx, length)
}

func (s *soak) stallWatches(ctx context.Context, d dice) error {
	resources := someOf(d, watchedResources, d.between(1, 3))
	length := d.seconds(5, 13)
	s.logFault("stalled watches", "%v for %v", resources, length)
	stall := func(p *proxy.Proxy) func() { return p.Stall(proxy.Resource(resources...)) }
	return s.atBothProxies(ctx, length, stall, feedsOf(resources)...)
}

func (s *soak) refuseWrites(ctx context.Context, d dice) error {
	resources := someOf(d, writtenResources, d.between(1, 6))
	status := oneOf(d, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests)
	length := d.seconds(2, 7)
	s.logFault("refused writes", "%v with %d for %v", resources, status, length)
	writes := proxy.All(proxy.Writes, proxy.Resource(resources...))
	refuse := func(p *proxy.Proxy) func() { return p.Refuse(writes, status) }
	return s.atBothProxies(ctx, length, refuse)
}

// hangWrites lets none of them land, because the observer allows a write only rules.InFlight.
func (s *soak) hangWrites(ctx context.Context, d dice) error {
	resources := someOf(d, writtenResources, d.between(1, 6))
	length := d.seconds(4, 14)
	s.logFault("hanging writes", "%v for %v", resources, length)
	writes := proxy.All(proxy.Writes, proxy.Resource(resources...))
	hang := func(p *proxy.Proxy) func() { return p.Hang(writes) }
	return s.atBothProxies(ctx, length, hang)
}

// shedLists does what priority and fairness does first under load.
func (s *soak) shedLists(ctx context.Context, d dice) error {
	resources := someOf(d, watchedResources, d.between(1, 3))
	length := d.seconds(7, 16)
	s.logFault("shed lists", "%v for %v", resources, length)
	lists := proxy.All(proxy.Verb("list"), proxy.Resource(resources...))
	shed := func(p *proxy.Proxy) func() { return p.Refuse(lists, http.StatusTooManyRequests) }
	return s.atBothProxies(ctx, length, shed, feedsOf(resources)...)
}

// hidePolicies makes them unreadable, which a manager must not take to mean that there are none.
func (s *soak) hidePolicies(ctx context.Context, d dice) error {
	status := oneOf(d, http.StatusForbidden, http.StatusInternalServerError, http.StatusTooManyRequests)
	length := d.seconds(5, 14)
	s.logFault("unreadable policies", "with %d for %v", status, length)
	hide := func(p *proxy.Proxy) func() { return p.Refuse(proxy.Resource(harness.Policies.Resource), status) }
	return s.atBothProxies(ctx, length, hide, observer.PolicyFeed)
}

// slowRequests widens the gap between a read and the write that rests on it.
func (s *soak) slowRequests(ctx context.Context, d dice) error {
	delay := d.seconds(0.1, 0.6)
	length := d.seconds(3, 7)
	s.logFault("slow requests", "by %v for %v", delay, length)
	slow := func(p *proxy.Proxy) func() { return p.Delay(proxy.Everything, delay) }
	return s.atBothProxies(ctx, length, slow, allFeeds...)
}
