package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// episode causes one fault, and has undone it when it returns.
type episode func(context.Context, dice) error

// lane runs its episodes one at a time, in shuffled rounds. Lanes overlap freely.
type lane struct {
	episodes []episode
	// calm is the longest pause before an episode, in seconds. The first round is hurried, for the sake of short runs.
	calm float64
}

func (l lane) run(ctx context.Context, d dice, end time.Time) error {
	for round := 0; ; round++ {
		for _, i := range d.Perm(len(l.episodes)) {
			pause := d.seconds(0, l.calm)
			if round == 0 {
				pause /= 10
			} else if time.Until(end) < pause {
				return nil
			}
			if err := sleep(ctx, pause); err != nil {
				return err
			}
			if err := l.episodes[i](ctx, d); err != nil {
				return err
			}
		}
	}
}

// injectFaults returns the nodes that it leaves dead.
func (s *soak) injectFaults(ctx context.Context) (dead []string, err error) {
	end := time.Now().Add(s.duration)
	lanes, ctx := errgroup.WithContext(ctx)
	for i, l := range []lane{
		{[]episode{s.killKubelets, s.failKubelets}, 6},
		{[]episode{s.loseZone, s.silenceMost, s.replaceNodes}, 50},
		{[]episode{s.degradeNodes}, 40},
		{[]episode{s.restartAPIServer, s.fillEtcd, s.stallWatches, s.refuseRequests, s.slowRequests}, 30},
		{[]episode{s.killLeader, s.stopLeader, s.freezeLeader}, 50},
		{[]episode{s.pause}, 90},
		{[]episode{s.replacePod}, 0.3},
		{[]episode{s.foreignTaint}, 0.5},
		{[]episode{s.foreignTaint}, 0.5},
		{[]episode{s.hangWrites, s.shedLists}, 50},
		{[]episode{s.editPolicy, s.deletePolicy}, 25},
		{[]episode{s.hidePolicies}, 120},
		{[]episode{s.relabelNode}, 2},
		{[]episode{s.killPools}, 20},
		{[]episode{s.sickenNodes}, 30},
		{[]episode{s.pauseRack}, 50},
		{[]episode{s.pauseNodes}, 50},
		{[]episode{s.cutPower}, 10},
		{[]episode{s.hangMachine}, 10},
		{[]episode{s.spoilDevices}, 20},
	} {
		lanes.Go(func() error { return l.run(ctx, s.dice(laneStreams+i), end) })
	}
	dead = someOf(s.dice(deadStream), s.mortalNodes(), 3)
	lanes.Go(func() error {
		if err := sleep(ctx, s.duration-2*rules.Grace); err != nil {
			return err
		}
		s.fault("final deaths", "%v", dead)
		s.silence(dead)
		return nil
	})
	lanes.Go(func() error { return s.showProgress(ctx, end) })
	return dead, lanes.Wait()
}

// The seed's streams of choices.
const (
	populationStream = iota
	deadStream
	policyStream
	laneStreams
)

func (s *soak) showProgress(ctx context.Context, end time.Time) error {
	for time.Until(end) > time.Minute {
		if err := sleep(ctx, time.Minute); err != nil {
			return err
		}
		s.log.Printf("%v to go, %d violations", time.Until(end).Round(time.Second), len(s.observer.Violations()))
	}
	return nil
}
