package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

// playWithHooks plays a script in a World whose hooks the caller has set.
func playWithHooks(t *testing.T, source string, setHooks func(*sim.World)) {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	w := sim.New(s.Config)
	setHooks(w)
	if _, err := s.RunIn(w); err != nil || t.Failed() {
		t.Fatalf("%v\n%s", err, source)
	}
}

// gapsBetweenJobs returns the times between the jobs of one name, each only where it differs from the one before.
func gapsBetweenJobs(t *testing.T, name, source string) []time.Duration {
	t.Helper()
	var gaps []time.Duration
	playWithHooks(t, source, func(w *sim.World) {
		var last time.Duration
		w.Hooks.JobStarted = func(job *engine.Job) {
			if job.Name == name {
				gaps = append(gaps, (w.Elapsed() - last).Round(time.Second))
				last = w.Elapsed()
			}
		}
	})
	return slices.Compact(gaps)
}

func TestDevicesAreAskedAsOftenAsItMatters(t *testing.T) {
	got := gapsBetweenJobs(t, fencing.JobAskPower, `
		nodes a 3
		devices a-1
		policy all allNodes: true, fencing: {}
		25m kill a-1
		27m15s etcd-full for 5m
		33m10s end`)
	// At the start, routinely, at a missed renewal, eagerly, not while blind, and then patiently.
	const s, m = time.Second, time.Minute
	want := []time.Duration{0, 10 * m, 5*m + 12*s, 2 * s, 5*m + 5*s, 30 * s}
	if !slices.Equal(got, want) {
		t.Errorf("got the gaps %v, want %v", got, want)
	}
}

func TestAnAttachmentThatStaysIsListedLessAndLess(t *testing.T) {
	got := gapsBetweenJobs(t, fencing.JobListAttachments, `
		nodes a 3
		devices a-1
		policy all allNodes: true, fencing: {}
		pod db a-1 volume
		attach db@a-1
		1m cut a-1 for 30s
		10m end`)
	// One list at the release, and the rest from the node's return.
	const s = time.Second
	want := []time.Duration{72 * s, 48 * s, s, 2 * s, 4 * s, 8 * s, 16 * s, 30 * s}
	if !slices.Equal(got, want) {
		t.Errorf("got the gaps %v, want %v", got, want)
	}
}

// randomFencingScript has machines boot for longer than proof lasts, as real ones do.
func randomFencingScript(seed uint64) string {
	dice := rand.New(rand.NewPCG(seed, 0))
	source := fmt.Sprintf(`set seed=%d replicas=2 mass-silence-threshold=0.6
		nodes a,b 6
		devices a
		devices b agent drilled trust-off feeds=2
		policy all allNodes: true, maxAffected: 50%%, fencing: {mode: PowerOff, powerOn: true}
		`, seed+1)
	for at := 0; at < 1500; at += dice.IntN(40) {
		node := fmt.Sprintf("%c-%d", 'a'+dice.IntN(2), 1+dice.IntN(6))
		awhile := fmt.Sprintf(" for %ds", 1+dice.IntN(100))
		moves := []string{
			"cut " + node + awhile, "cut " + node + awhile, "kill " + node + awhile, "kill " + node + " for 3m",
			"starve " + node + " 25s" + awhile, "bmc " + node + " dark" + awhile, "bmc " + node + " deaf" + awhile,
			"pod db all tolerate=down:1h", "pod db all tolerate=down:1h",
			"freeze for 8s", "crash", "outage for 9s", "stall leases for 40s", "pause for 30s",
			"slow all 2s for 20s", "slow ask_power 3s for 20s", "lose-answer changes for 10s", "lose-answer write_fencing for 10s",
		}
		source += fmt.Sprintf("%ds %s\n", at, moves[dice.IntN(len(moves))])
	}
	return source + "30m end"
}

func TestNoRandomRunForcesALivingPodOrSwitchesAHeardMachineOff(t *testing.T) {
	t.Parallel()
	const noticeAPause = 5 * time.Second
	var forced, switchedOff int
	for seed := range uint64(25) {
		playWithHooks(t, randomFencingScript(seed), func(w *sim.World) {
			w.Hooks.NodeChanged = func(before, after *kube.Node) {
				released := func(n *kube.Node) bool { return n != nil && slices.ContainsFunc(n.Taints, taints.IsOutOfService) }
				if released(after) && !released(before) && (w.Machine(after.Name).Alive() || w.PausedFor() > noticeAPause) {
					t.Errorf("%v: %s is released, although it lives or is paused", w.Elapsed(), after.Name)
				}
			}
			w.Hooks.Landing = func(r action.Request) {
				if r.Kind != action.FailPod && r.Kind != action.ForceDeletePod {
					return
				}
				forced++
				if w.Machine(r.Node.Name).Alive() || w.PausedFor() > noticeAPause {
					t.Errorf("%v: %s on %s, which lives or is paused", w.Elapsed(), r.Kind, r.Node.Name)
				}
			}
			lastSwitched := map[string]time.Time{}
			w.Hooks.Told = func(told journal.Transition) {
				if told.Kind.Action != fencing.JobPowerOff || told.Err != nil {
					return
				}
				switchedOff++
				m := w.Machine(told.Node.Name)
				if silence := w.Now().Sub(m.Heard()); silence < 50*time.Second || w.PausedFor() > noticeAPause {
					t.Errorf("%v: %s is switched off %v after a heartbeat, or in a pause", w.Elapsed(), m.Name, silence)
				}
				if last, again := lastSwitched[m.Name]; again && m.Heard().After(last) {
					t.Errorf("%v: %s is switched off twice in an hour", w.Elapsed(), m.Name)
				}
				lastSwitched[m.Name] = w.Now()
			}
		})
	}
	if forced < 100 || switchedOff < 10 {
		t.Errorf("the runs prove too little: %d writes to force pods, and %d power-offs", forced, switchedOff)
	}
}
