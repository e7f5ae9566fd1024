// Package daemon runs an agent on a real machine.
//
// One goroutine steps the agent and works the device. It waits for nothing else: the network, the disk and
// the log each have goroutines of their own, which hand their news to the agent under one lock.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/device"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/peer"
)

// inspectionPeriod is how soon a driver that is loaded late is found.
const inspectionPeriod = 30 * time.Second

// Config is what a daemon is made from.
type Config struct {
	Node, BootID string
	// Address is where it is a witness. A port of 0 takes a free one.
	Address netip.AddrPort
	Device  device.Device
	API     *rest.Config
	// Log must never block.
	Log *slog.Logger
}

type daemon struct {
	Config
	identity peer.Identity
	wake     chan struct{}

	// mu guards agent. The clock is read under it, so that the agent's time never goes back.
	mu    sync.Mutex
	agent *agent.Agent
	// exiting ends our yeses before the port is free for the next agent.
	exiting bool

	// Only the loop's goroutine uses the rest.
	epoch   string
	links   map[string]chan agent.Ask
	records *recordKeeper
}

// Run works until ctx has ended and the agent has disarmed, which takes an answer from the API server.
func Run(ctx context.Context, config Config) error {
	identity, err := peer.NewIdentity()
	if err != nil {
		return fmt.Errorf("making a key: %w", err)
	}
	// Having the port also shows that no earlier agent is still answering as a witness.
	listener, err := net.Listen("tcp", config.Address.String())
	if err != nil {
		return fmt.Errorf("opening the witness port: %w", err)
	}
	defer listener.Close()

	d := &daemon{Config: config, identity: identity, wake: make(chan struct{}, 1), links: map[string]chan agent.Ask{}}
	d.agent = agent.New(agent.Config{
		Node:    config.Node,
		BootID:  config.BootID,
		Key:     identity.Key,
		Address: listener.Addr().String(),
		Jitter:  rand.Float64(),
	})
	d.agent.SetDevice(d.Device.Inspect())
	d.records, err = newRecordKeeper(d)
	if err != nil {
		return fmt.Errorf("building the API client: %w", err)
	}
	d.Log.Info("Started", "node", d.Node, "address", listener.Addr())

	// All this goes on after ctx has ended, since disarming needs it.
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() {
		d.Log.Info("Disarming, in order to exit")
		d.tell(func(time.Duration) { d.agent.Stop() })
	})
	go identity.Serve(listener, d)
	go d.inspect(work)
	d.records.start(work)
	d.loop(work)
	return nil
}

// tell hands the agent some news, and has it stepped.
func (d *daemon) tell(news func(now time.Duration)) {
	d.mu.Lock()
	news(sinceBoot())
	d.mu.Unlock()
	select {
	case d.wake <- struct{}{}:
	default: // A step has been asked for already.
	}
}

func (d *daemon) loop(ctx context.Context) {
	alarm := time.NewTimer(0)
	for {
		d.mu.Lock()
		actions := d.agent.Step(sinceBoot())
		d.exiting = actions.Exit
		d.mu.Unlock()
		if actions.Exit {
			return
		}
		if actions.Device != agent.Nothing {
			d.operate(actions.Device)
		}
		d.ask(actions.Asks)
		if actions.Write != nil {
			go d.records.write(ctx, *actions.Write)
		}
		if actions.Relist {
			d.records.relist(ctx)
		}

		alarm.Reset(actions.Next - sinceBoot())
		select {
		case <-alarm.C:
		case <-d.wake:
		}
	}
}

func (d *daemon) operate(op agent.DeviceOp) {
	var timeout time.Duration
	var err error
	switch op {
	case agent.Open:
		err = d.Device.Open()
	case agent.SetTimeout:
		timeout, err = d.Device.SetTimeout()
	case agent.Feed:
		err = d.Device.Feed()
	case agent.Close:
		err = d.Device.Close()
	}
	d.tell(func(now time.Duration) { d.agent.DeviceDone(now, op, timeout, err) })

	switch {
	case err != nil:
		d.Log.Error("The watchdog fails", "err", err)
	case op == agent.SetTimeout:
		d.Log.Info("Started the watchdog", "timeout", timeout)
	case op == agent.Close:
		d.Log.Info("Stopped the watchdog")
	}
}

func (d *daemon) inspect(ctx context.Context) {
	var lastProblem string
	for ctx.Err() == nil {
		found := d.Device.Inspect()
		d.tell(func(time.Duration) { d.agent.SetDevice(found) })
		if found.Problem != "" && found.Problem != lastProblem {
			d.Log.Warn("This node cannot be armed, and is only a witness", "problem", found.Problem)
		}
		lastProblem = found.Problem
		time.Sleep(inspectionPeriod)
	}
}
