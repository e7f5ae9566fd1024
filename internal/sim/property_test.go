package sim_test

import (
	"fmt"
	"testing"
	"time"
)

// invariant is a rule that no run may break.
type invariant string

const (
	onlyLeadersWrite    invariant = "only a leader writes"
	fullGrace           invariant = "a node is marked only after a grace period of silence"
	liveNodesStay       invariant = "a node whose kubelet has been sound is not marked"
	onlyDeadPodsMarked  invariant = "a pod is marked only on an Unknown node"
	foreignTaintsStay   invariant = "other people's taints are left alone"
	zoneRate            invariant = "a zone gets NoExecute taints no faster than its rate"
	neverEarly          invariant = "no pod goes before its deadline"
	conditionFirst      invariant = "DisruptionTarget is set before a deletion, unless that keeps being refused"
	budgetsGetTheirWait invariant = "a deletion waits for the disruption budget"
	evictionOff         invariant = "no pod goes while taint eviction is off"
	onlyDegradedDrained invariant = "only movable pods of degraded nodes are drained"
	pauseHolds          invariant = "a pause stops NoExecute taints and removals"
	massSilenceHolds    invariant = "a mass silence stops pod marks and NoExecute taints"
	fullDisruptionHolds invariant = "no NoExecute taint is added while no node is Ready"
	converges           invariant = "all work is done once the faults stop"
)

var invariants = []invariant{
	onlyLeadersWrite, fullGrace, liveNodesStay, onlyDeadPodsMarked, foreignTaintsStay, zoneRate, neverEarly,
	conditionFirst, budgetsGetTheirWait, evictionOff, onlyDegradedDrained, pauseHolds, massSilenceHolds,
	fullDisruptionHolds, converges,
}

// coverage says how hard the runs have tried the invariants.
type coverage struct {
	// exercised counts the moments at which each invariant could have been broken.
	exercised map[invariant]int
	// races counts the marks that met a kubelet that had just returned, and so could not be judged.
	races int
}

func TestInvariantsHoldUnderRandomFaults(t *testing.T) {
	t.Parallel()
	const firstSeed = 1000
	total := &coverage{exercised: map[invariant]int{}}
	played := 0
	for seed := firstSeed; seed < firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			playWithReferee(t, seed, total)
			played++
		})
	}
	if played < *seeds {
		// Some seeds were picked with -run, and need not try every invariant.
		return
	}
	for _, rule := range invariants {
		count := total.exercised[rule]
		t.Logf("%6d: %s", count, rule)
		if count < 10 {
			t.Errorf("the rule that %s was put to the test only %d times", rule, count)
		}
	}
	if judged := total.exercised[fullGrace]; total.races*20 > judged {
		t.Errorf("%d marks met a returning kubelet and %d did not, which is too many for chance", total.races, judged)
	}
}

// playWithReferee plays one random script. When its troubles are over, a third of the nodes die for good.
func playWithReferee(t *testing.T, seed int, total *coverage) {
	p := profileOf(seed)
	calm := p.scaled(troubleLasts + longestSpell)
	source := randomScript(seed)
	source += "taint a-1..6 owner:NoSchedule\n"
	if seed%5 == 0 {
		source += fmt.Sprintf("%v stall all\n", calm)
	}
	source += fmt.Sprintf("%v kill a-1..2,b-1..2,c-1..2\n", calm)
	source += fmt.Sprintf("%v end\n", calm+p.scaled(10*time.Minute))

	s := parse(t, source)
	r := newReferee(t, newTruth(s.Config, p), total)
	if _, err := s.RunIn(r.World); err != nil {
		t.Fatal(err)
	}
	r.expectConverged()
	if t.Failed() {
		t.Logf("The script, to cut down into a scenario:\n%s", source)
	}
}
