package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script"
)

// The leader is killed at each moment of a repair in turn, with a standby and without.
func TestALeaderKilledAtAnyMomentTakesEachStepOnce(t *testing.T) {
	const source = `
		set replicas=%d
		nodes a 3
		devices all
		policy all allNodes: true, conditions: [{type: GPU, status: "True", action: Repair}], repair: {%s}
		pod db a-1 tolerate=down:forever
		%s
		%v crash
		6m end`
	const repair = `notReadyFor: 1s, healthyFor: 10m, steps: [{action: Reboot, timeout: 2m}, ` +
		`{action: Remediate, timeout: 20s, template: {apiVersion: a.example/v1, kind: CureTemplate, namespace: a, name: a}}, ` +
		`{action: DeleteNode}]`
	troubles := map[string]string{
		"drained": "1m detect a-1 GPU",
		"silent":  "10s kill a-1\n1m1s detect a-1 GPU",
	}
	emptying := map[string]string{"drained": "db@a-1: drained", "silent": "db@a-1: deleted by force"}
	steps := []string{"repair=Checking", "remediation created", "remediation deleted", " a-1: deleted"}
	for name, trouble := range troubles {
		for i, crash := range momentsOfJobs(t, fmt.Sprintf(source, 1, repair, trouble, 5*time.Minute)) {
			replicas := 1 + i%2
			timeline := timelineOf(t, fmt.Sprintf(source, replicas, repair, trouble, crash))
			for _, once := range append(steps, emptying[name]) {
				if count := strings.Count(timeline, once); count != 1 {
					t.Fatalf("%s node, crash at %v: %q happens %d times:\n%s", name, crash, once, count, timeline)
				}
			}
			_, afterOn, _ := strings.Cut(timeline, "switched on")
			if strings.Contains(afterOn, "switched off") || strings.Contains(afterOn, "asked to shut down") {
				t.Fatalf("%s node, crash at %v: it is switched off again:\n%s", name, crash, timeline)
			}
		}
	}
}

// momentsOfJobs returns the moments just after the start and the end of each job that changes something.
func momentsOfJobs(t *testing.T, source string) []time.Duration {
	t.Helper()
	changing := []string{
		fencing.JobWriteRecord, fencing.JobPowerOff, fencing.JobPowerOn,
		fencing.JobRemediate, fencing.JobTidyRemediation, fencing.JobDeleteNode,
	}
	var moments []time.Duration
	playWithHooks(t, source, func(w *sim.World) {
		w.Hooks.JobStarted = func(job *engine.Job) {
			if slices.Contains(changing, job.Name) && w.Elapsed() > time.Second {
				moments = append(moments, w.Elapsed()+time.Millisecond, w.Elapsed()+8*time.Millisecond)
			}
		}
	})
	if len(moments) == 0 {
		t.Fatal("the repair has changed nothing")
	}
	return slices.Compact(slices.Sorted(slices.Values(moments)))
}

func timelineOf(t *testing.T, source string) string {
	t.Helper()
	s, err := script.Parse(source)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	timeline, err := s.RunIn(sim.New(s.Config))
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return timeline.Brief()
}
