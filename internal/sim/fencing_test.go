package sim_test

import (
	"fmt"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/taints"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

func run(t *testing.T, source string, hook func(*sim.World)) {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	w := sim.New(s.Config)
	hook(w)
	if _, err := s.RunIn(w); err != nil || t.Failed() {
		t.Fatalf("%v\n%s", err, source)
	}
}

func TestDevicesAreAskedAsOftenAsItMatters(t *testing.T) {
	var gaps []time.Duration
	run(t, "nodes a 3\ndevices a-1\npolicy all allNodes: true, fencing: {}\n25m kill a-1\n27m15s etcd-full for 5m\n33m10s end", func(w *sim.World) {
		var last time.Duration
		w.Hooks.Sent = func(s sim.Sending) {
			if s.Kind == action.AskPower {
				gaps, last = append(gaps, (w.Elapsed()-last).Round(time.Second)), w.Elapsed()
			}
		}
	})
	// Until trusted, routinely, from a missed renewal, after two minutes, and not while blind.
	want := []time.Duration{0, 10 * time.Minute, 5*time.Minute + 12*time.Second, 2 * time.Second, 5*time.Minute + 5*time.Second, 30 * time.Second}
	if got := slices.Compact(gaps); !slices.Equal(got, want) {
		t.Errorf("got the gaps %v, want %v", got, want)
	}
}

// Machines take longer to boot here than proof lasts, as real ones do.
func TestNoRandomRunForcesALivingPodOrSwitchesAHeardMachineOff(t *testing.T) {
	t.Parallel()
	counts := map[action.Kind]int{}
	for seed := range uint64(40) {
		dice := rand.New(rand.NewPCG(seed, 0))
		source := fmt.Sprintf("set seed=%d replicas=2 mass-silence-threshold=0.6\nnodes a,b 6\ndevices a uuid\ndevices b feeds=2\n", seed+1) +
			"policy all allNodes: true, maxAffected: 50%, fencing: {mode: PowerOff, powerOn: true}\n"
		for at := 0; at < 1500; at += dice.IntN(40) {
			node, length := fmt.Sprintf("%c-%d", 'a'+dice.IntN(2), 1+dice.IntN(6)), fmt.Sprintf(" for %ds", 1+dice.IntN(100))
			moves := []string{
				"cut " + node + length, "cut " + node + length, "kill " + node + length, "kill " + node + " for 3m", "starve " + node + " 25s" + length,
				"pod db all tolerate=down:1h", "pod db all tolerate=down:1h", "bmc " + node + " dark" + length, "bmc " + node + " deaf" + length,
				"freeze for 8s", "crash", "outage for 9s", "stall leases for 40s", "slow all 2s for 20s", "pause for 30s", "lose-answer changes for 10s",
			}
			source += fmt.Sprintf("%ds %s\n", at, moves[dice.IntN(len(moves))])
		}
		run(t, source+"30m end", func(w *sim.World) {
			switched := map[string]time.Time{}
			w.Hooks.Landing = func(r action.Request) {
				m := w.Machine(r.Node.Name)
				switch counts[r.Kind]++; {
				case r.Kind == action.FailPod || r.Kind == action.ForceDeletePod || slices.ContainsFunc(r.Taints.Added, taints.IsOutOfService):
					if m.Alive() || w.PausedFor() > 5*time.Second {
						t.Errorf("%v: %s on %s, which lives or is paused", w.Elapsed(), r.Kind, m.Name)
					}
				case r.Kind != action.PowerOff:
				case r.At.Sub(m.Heard()) < 50*time.Second && m.Heard().Before(r.At) || w.PausedFor() > 5*time.Second:
					t.Errorf("%v: %s is switched off, %v after a heartbeat", w.Elapsed(), m.Name, w.Now().Sub(m.Heard()))
				case !switched[m.Name].IsZero() && m.Heard().After(switched[m.Name]):
					t.Errorf("%v: %s is switched off again", w.Elapsed(), m.Name)
				default:
					switched[m.Name] = w.Now()
				}
			}
		})
	}
	if counts[action.ForceDeletePod] < 100 || counts[action.PowerOff] < 20 || counts[action.PowerOn] < 10 {
		t.Errorf("the runs prove too little: %v", counts)
	}
}
