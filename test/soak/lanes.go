package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// finalDeaths is the number of nodes that die shortly before the faults stop, and stay dead.
const finalDeaths = 3

// fault causes one kind of trouble. Most have undone it when they return.
type fault func(context.Context, dice) error

// lane runs its faults one at a time, in shuffled rounds. Lanes overlap freely.
type lane struct {
	// longestCalm is the longest wait before a fault, in seconds.
	longestCalm float64
	faults      []fault
}

// lanes lists every fault. A lane's place in the list picks its stream of choices, so add new ones at the end.
func (s *soak) lanes() []lane {
	return []lane{
		{longestCalm: 6, faults: []fault{s.killKubelets, s.failKubelets}},
		{longestCalm: 50, faults: []fault{s.loseZone, s.silenceMost, s.replaceNodes}},
		{longestCalm: 40, faults: []fault{s.degradeNodes}},
		{longestCalm: 30, faults: []fault{
			s.restartAPIServer, s.fillEtcd, s.stallWatches, s.refuseWrites, s.slowRequests,
		}},
		{longestCalm: 50, faults: []fault{s.killLeader, s.stopLeader, s.freezeLeader}},
		{longestCalm: 90, faults: []fault{s.pauseCluster}},
		{longestCalm: 0.3, faults: []fault{s.replacePod}},
		{longestCalm: 0.5, faults: []fault{s.addForeignTaint}},
		{longestCalm: 0.5, faults: []fault{s.addForeignTaint}},
		{longestCalm: 50, faults: []fault{s.hangWrites, s.shedLists}},
		{longestCalm: 25, faults: []fault{s.editPolicy, s.deletePolicy}},
		{longestCalm: 120, faults: []fault{s.hidePolicies}},
		{longestCalm: 2, faults: []fault{s.relabelNode}},
		{longestCalm: 20, faults: []fault{s.killPools}},
		{longestCalm: 30, faults: []fault{s.sickenNodes}},
		{longestCalm: 50, faults: []fault{s.pauseRack}},
		{longestCalm: 50, faults: []fault{s.pauseNodes}},
		{longestCalm: 10, faults: []fault{s.cutPower}},
		{longestCalm: 10, faults: []fault{s.hangMachine}},
		{longestCalm: 20, faults: []fault{s.spoilDevices}},
		{longestCalm: 10, faults: []fault{s.breakNodes}},
	}
}

// run begins no fault after end, except in the first round. That one is hurried and always
// finished, so that even a short run has every kind of fault.
func (l lane) run(ctx context.Context, d dice, end time.Time) error {
	for round := 0; ; round++ {
		for _, i := range d.Perm(len(l.faults)) {
			calm := d.seconds(0, l.longestCalm)
			if round == 0 {
				calm /= 10
			} else if time.Until(end) < calm {
				return nil
			}
			if err := sleep(ctx, calm); err != nil {
				return err
			}
			if err := l.faults[i](ctx, d); err != nil {
				return err
			}
		}
	}
}

// injectFaults runs all lanes for the soak's duration, and leaves the given nodes dead.
func (s *soak) injectFaults(ctx context.Context, dead []string) error {
	end := time.Now().Add(s.duration)
	running, ctx := errgroup.WithContext(ctx)
	for i, l := range s.lanes() {
		running.Go(func() error { return l.run(ctx, s.dice(firstLaneStream+i), end) })
	}
	running.Go(func() error {
		if err := sleep(ctx, s.duration-2*rules.Grace); err != nil {
			return err
		}
		s.logFault("final deaths", "%v", dead)
		s.silence(dead...)
		return nil
	})
	running.Go(func() error { return s.showProgress(ctx, end) })
	return running.Wait()
}

func (s *soak) showProgress(ctx context.Context, end time.Time) error {
	for time.Until(end) > time.Minute {
		if err := sleep(ctx, time.Minute); err != nil {
			return err
		}
		s.log.Printf("%v to go, %d violations", time.Until(end).Round(time.Second), len(s.observer.Violations()))
	}
	return nil
}
