package kubelet

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// The timings of a real kubelet.
const (
	renewJitter    = 0.04
	firstBackoff   = 200 * time.Millisecond
	maxBackoff     = 7 * time.Second
	requestTimeout = 10 * time.Second
)

// Heartbeat is one attempt to renew a Lease or post status. The API server stored an accepted one
// between Sent and Done. One that failed may still have been stored, if only the answer was lost.
type Heartbeat struct {
	Sent, Done time.Time
	Accepted   bool
}

// Kubelet is the simulated kubelet of one node. Its methods are safe for concurrent use.
type Kubelet struct {
	fleet  *Fleet
	name   string
	cancel context.CancelFunc
	wake   chan struct{}

	// turn is held during requests, so that a change never overlaps a heartbeat in flight.
	turn       sync.Mutex
	silent     bool
	statusOnly bool
	leaseOnly  bool
	statusDue  bool
	interval   time.Duration
	backoff    time.Duration
	conditions map[corev1.NodeConditionType]corev1.ConditionStatus
	posted     map[corev1.NodeConditionType]corev1.ConditionStatus
	lease      *coordinationv1.Lease

	mu         sync.Mutex
	heartbeats []Heartbeat
}

func newKubelet(fleet *Fleet, name string) *Kubelet {
	k := &Kubelet{
		fleet: fleet, name: name, wake: make(chan struct{}, 1), interval: fleet.options.RenewInterval,
		conditions: map[corev1.NodeConditionType]corev1.ConditionStatus{corev1.NodeReady: corev1.ConditionTrue},
	}
	for _, pressure := range objects.PressureConditions() {
		k.conditions[pressure] = corev1.ConditionFalse
	}
	return k
}

// Name is the node's name.
func (k *Kubelet) Name() string { return k.name }

// Silence stops all requests, after any in flight, and returns the last accepted heartbeat.
func (k *Kubelet) Silence() Heartbeat {
	k.turn.Lock()
	defer k.turn.Unlock()
	k.silent = true
	return k.LastHeartbeat()
}

// Resume ends a silence, with a heartbeat and a status at once.
func (k *Kubelet) Resume() {
	k.change(func() { k.silent, k.leaseOnly, k.statusDue, k.posted = false, false, true, nil })
}

// ResumeLeaseOnly ends a silence but posts no status, like a kubelet whose Node informer is still
// backing off. Resume completes the return.
func (k *Kubelet) ResumeLeaseOnly() { k.change(func() { k.silent, k.leaseOnly = false, true }) }

// ResumeNotReady ends a silence by way of Ready=False, as after a reboot. SetReady completes the return.
func (k *Kubelet) ResumeNotReady() {
	k.SetReady(false)
	k.Resume()
}

// SetReady sets the Ready condition, and posts it at once unless the kubelet is silent.
func (k *Kubelet) SetReady(ready bool) {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	k.SetCondition(corev1.NodeReady, status)
}

// SetCondition sets any condition, and posts it at once unless the kubelet is silent.
func (k *Kubelet) SetCondition(kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	k.change(func() { k.conditions[kind], k.statusDue = status, true })
}

// SetRenewInterval changes the time between heartbeats, beginning with one now. The Lease's stated
// duration stays, as with a starved kubelet.
func (k *Kubelet) SetRenewInterval(interval time.Duration) {
	k.change(func() { k.interval = interval })
}

// SetStatusOnly makes the kubelet post status at each interval and leave its Lease alone, or undoes that.
// The API keeps the times of a status in whole seconds.
func (k *Kubelet) SetStatusOnly(statusOnly bool) { k.change(func() { k.statusOnly = statusOnly }) }

// Flap makes the node not Ready and Ready in turn, until stop is called. It ends Ready.
func (k *Kubelet) Flap(notReadyFor, readyFor time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(k.fleet.ctx)
	var flapping sync.WaitGroup
	flapping.Go(func() {
		for ctx.Err() == nil {
			k.SetReady(false)
			sleep(ctx, notReadyFor, nil)
			k.SetReady(true)
			sleep(ctx, readyFor, nil)
		}
	})
	return func() {
		cancel()
		flapping.Wait()
	}
}

// Stop ends the kubelet for good. Its Node and Lease stay.
func (k *Kubelet) Stop() {
	k.Silence()
	k.cancel()
	k.fleet.forget(k)
}

// Heartbeats returns every attempt so far, oldest first.
func (k *Kubelet) Heartbeats() []Heartbeat {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.heartbeats)
}

// LastHeartbeat returns the newest accepted heartbeat, or the zero value.
func (k *Kubelet) LastHeartbeat() Heartbeat {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, heartbeat := range slices.Backward(k.heartbeats) {
		if heartbeat.Accepted {
			return heartbeat
		}
	}
	return Heartbeat{}
}

func (k *Kubelet) change(apply func()) {
	k.turn.Lock()
	defer k.turn.Unlock()
	apply()
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *Kubelet) run(ctx context.Context) {
	pause := rand.N(k.fleet.options.RenewInterval)
	for sleep(ctx, pause, k.wake) {
		pause = k.beat(ctx)
	}
}

// beat does one round of a kubelet's work, and returns the pause before the next.
func (k *Kubelet) beat(ctx context.Context) time.Duration {
	k.turn.Lock()
	defer k.turn.Unlock()
	if k.silent {
		return time.Hour
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	accepted := k.statusOnly || k.attempt(ctx, k.renewLease)
	if accepted && !k.leaseOnly && (k.statusOnly || k.statusDue || k.statusWasOverwritten()) {
		accepted = k.attempt(ctx, k.postStatus)
	}
	if !accepted {
		k.backoff = min(max(2*k.backoff, firstBackoff), maxBackoff)
		return k.backoff
	}
	k.backoff = 0
	k.tendPods(ctx)
	return wait.Jitter(k.interval, renewJitter) - time.Since(began)
}

func (k *Kubelet) attempt(ctx context.Context, send func(context.Context) error) bool {
	heartbeat := Heartbeat{Sent: time.Now()}
	heartbeat.Accepted = send(ctx) == nil
	heartbeat.Done = time.Now()
	k.mu.Lock()
	k.heartbeats = append(k.heartbeats, heartbeat)
	k.mu.Unlock()
	if report := k.fleet.options.OnHeartbeat; report != nil {
		report(k.name, heartbeat)
	}
	return heartbeat.Accepted
}

// sleep returns false if ctx ended.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
