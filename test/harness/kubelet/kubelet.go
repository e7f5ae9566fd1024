package kubelet

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

type conditionStatuses map[corev1.NodeConditionType]corev1.ConditionStatus

// Kubelet is the simulated kubelet of one node. Its methods are safe for concurrent use.
type Kubelet struct {
	fleet  *Fleet
	name   string
	cancel context.CancelFunc
	// wake starts the next round at once.
	wake chan struct{}

	// roundMu guards the fields below. A round holds it during its requests, so that a change never
	// overlaps a heartbeat in flight.
	roundMu    sync.Mutex
	silent     bool // sends nothing
	statusOnly bool // posts status in the place of each renewal
	leaseOnly  bool // posts no status
	statusDue  bool // posts status in the next round
	interval   time.Duration
	backoff    time.Duration
	// bootID is empty until Boot, and the Node keeps the one with which it was registered.
	bootID string
	// conditions are what the kubelet has to say, and posted what it believes the API server to hold.
	conditions conditionStatuses
	posted     conditionStatuses
	// lease is the answer to the last renewal, or nil if that failed.
	lease *coordinationv1.Lease

	heartbeatsMu sync.Mutex
	heartbeats   []Heartbeat
}

func newKubelet(fleet *Fleet, name string) *Kubelet {
	conditions := conditionStatuses{corev1.NodeReady: corev1.ConditionTrue}
	for _, pressure := range objects.PressureConditions() {
		conditions[pressure] = corev1.ConditionFalse
	}
	return &Kubelet{
		fleet:      fleet,
		name:       name,
		wake:       make(chan struct{}, 1),
		interval:   fleet.options.RenewInterval,
		conditions: conditions,
	}
}

// Name is the node's name.
func (k *Kubelet) Name() string { return k.name }

// Silence stops all requests, after any in flight, and returns the last accepted heartbeat.
func (k *Kubelet) Silence() Heartbeat {
	k.roundMu.Lock()
	defer k.roundMu.Unlock()
	k.silent = true
	return k.LastHeartbeat()
}

// Resume ends a silence, with a heartbeat and a status at once.
func (k *Kubelet) Resume() {
	k.change(func() {
		k.silent = false
		k.leaseOnly = false
		k.statusDue = true
		k.posted = nil
	})
}

// Boot is Resume with a new boot ID.
func (k *Kubelet) Boot() { k.BootAs(string(uuid.NewUUID())) }

// BootAs is Resume with a given boot ID.
func (k *Kubelet) BootAs(bootID string) {
	k.change(func() { k.bootID = bootID })
	k.Resume()
}

// ResumeLeaseOnly ends a silence but posts no status, like a kubelet whose Node informer is still
// backing off. Resume completes the return.
func (k *Kubelet) ResumeLeaseOnly() {
	k.change(func() {
		k.silent = false
		k.leaseOnly = true
	})
}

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
	k.change(func() {
		k.conditions[kind] = status
		k.statusDue = true
	})
}

// SetRenewInterval changes the time between heartbeats, beginning with one now. The Lease's stated
// duration stays, as with a starved kubelet.
func (k *Kubelet) SetRenewInterval(interval time.Duration) {
	k.change(func() { k.interval = interval })
}

// SetStatusOnly makes the kubelet post status at each interval and leave its Lease alone, or undoes that.
// The API keeps the times of a status in whole seconds.
func (k *Kubelet) SetStatusOnly(statusOnly bool) {
	k.change(func() { k.statusOnly = statusOnly })
}

// Flap makes the node not Ready and Ready in turn, until stop is called. The node ends Ready.
func (k *Kubelet) Flap(notReadyFor, readyFor time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(k.fleet.ctx)
	var flapping sync.WaitGroup
	flapping.Go(func() {
		for ctx.Err() == nil {
			k.SetReady(false)
			sleep(ctx, notReadyFor)
			k.SetReady(true)
			sleep(ctx, readyFor)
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

// change applies a change between two rounds, and starts the next round at once.
func (k *Kubelet) change(apply func()) {
	k.roundMu.Lock()
	defer k.roundMu.Unlock()
	apply()
	select {
	case k.wake <- struct{}{}:
	default: // A round is due already.
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
