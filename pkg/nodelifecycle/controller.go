// Package nodelifecycle runs the node lifecycle manager: it joins the watches,
// the decisions and the writes, and leads or stands by.
package nodelifecycle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	basemetrics "k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/output"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/dryrun"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/writer"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/metrics"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/buildinfo"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/leaderelection"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// Config is what a Controller is made from.
type Config struct {
	Options *options.Options
	// Client says how to reach the API server. Its rate limits give way to those of Options.
	Client *rest.Config
	// Registry receives the metrics; nil means component-base's global one.
	Registry basemetrics.KubeRegistry
}

// Controller is one replica.
type Controller struct {
	loop    *loop
	api     *kube.Client
	elector *leaderelection.Elector
	access  *accessMonitor
	// writing is true from the start of a term until the last write has ended.
	writing atomic.Bool
}

// New checks the configuration and makes no request.
func New(config Config) (*Controller, error) {
	opts := config.Options
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming this replica: %w", err)
	}
	register := legacyregistry.Register
	if config.Registry != nil {
		register = config.Registry.Register
	}
	collectors, err := metrics.New(register, opts.DryRun)
	if err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}
	c := &Controller{
		access: &accessMonitor{refused: map[string]refusal{}},
		loop:   newLoop(settingsOf(opts, host), rate.NewLimiter(rate.Limit(opts.QPS), opts.Burst), collectors),
	}
	if opts.DryRun {
		// The built-in controller takes up to one period to mark a node, and another to taint it.
		c.loop.shadow = dryrun.New(2*opts.NodeMonitorPeriod+time.Second, collectors.Comparison.Count)
	}
	c.loop.mayWrite = c.mayWrite
	if err := c.connect(config); err != nil {
		return nil, fmt.Errorf("building the API client: %w", err)
	}
	if err := c.addFencing(opts, register); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Controller) connect(config Config) error {
	election := config.Options.LeaderElection
	client := rest.CopyConfig(config.Client)
	client.UserAgent, client.QPS, client.RateLimiter = records.FieldManager, -1, nil
	client.Wrap(c.access.wrap)
	if c.loop.settings.RetryPeriod > 0 {
		leases, err := coordinationclient.NewForConfig(client)
		if err != nil {
			return err
		}
		events, err := coreclient.NewForConfig(client)
		if err != nil {
			return err
		}
		c.elector = leaderelection.New(leaderelection.Config{
			Client: complainingLeases{leases, &c.loop.statusError}, Events: events, Identity: c.loop.settings.Identity, Election: election,
			OnLeaseWritten: func() { c.loop.inbox.put(input{at: time.Now(), writeSeen: true}) },
		})
	}

	client = rest.CopyConfig(client)
	client.Wrap(func(next http.RoundTripper) http.RoundTripper { return writer.Gate(next, c.mayWrite) })
	api, err := kube.NewClient(client, c.loop.budget)
	if err != nil {
		return err
	}
	heartbeats, err := kube.NewClient(kube.Batched(client), c.loop.budget)
	if err != nil {
		return err
	}
	c.loop.feeds = [...]*kube.Feed{
		kube.Nodes:  kube.NewFeed(api, kube.Nodes, c.loop.deliver),
		kube.Leases: kube.NewFeed(heartbeats, kube.Leases, c.loop.deliver),
	}
	c.api = api
	c.loop.pods = kube.NewPodWatches(api, c.loop.deliver)
	c.loop.writer = writer.New(api, records.Home{Namespace: election.ResourceNamespace, Name: election.ResourceName})
	return nil
}

func (c *Controller) mayWrite() bool {
	return c.writing.Load() && !c.loop.settings.DryRun && (c.elector == nil || c.elector.Holds())
}

func settingsOf(o *options.Options, host string) policy.ManagerSettings {
	s := flagsettings.Settings(o)
	s.Identity, s.Version, s.Host = host+"_"+string(uuid.NewUUID()), buildinfo.Version(), cmp.Or(strings.TrimSpace(os.Getenv("NODE_NAME")), host)
	return s
}

// WriteComparison writes how a dry run compared with what really happened, as table, wide, json or yaml.
// Call it once, after Run. Without a dry run it writes nothing.
func (c *Controller) WriteComparison(w io.Writer, format string) error {
	if c.loop.shadow == nil {
		return nil
	}
	return output.Format(format).Print(w, c.loop.shadow.Conclude(time.Now()))
}

// Run works until ctx ends, and then hands over and returns nil. If the Lease is
// lost it returns leaderelection.ErrLost. A Controller runs once.
func (c *Controller) Run(ctx context.Context) error {
	// The loop outlives ctx, to see its last writes through before the Lease is released.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, background := errgroup.WithContext(background)
	group.Go(func() error { c.loop.run(background); return nil })
	group.Go(func() error {
		c.api.FollowPolicies(background, func(look kube.Policies) { c.loop.inbox.putUrgent(input{at: time.Now(), policies: &look}) })
		return nil
	})
	for _, feed := range c.loop.feeds {
		group.Go(func() error { return feed.Run(background) })
	}
	group.Go(func() error {
		defer stop()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(background, cancel)
		return c.standByAndLead(ctx)
	})
	return group.Wait()
}

// standByAndLead campaigns only with full caches, so that a cold replica never
// takes the Lease from under a warm one.
func (c *Controller) standByAndLead(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-c.loop.synced:
	}
	if c.elector != nil {
		return c.elector.Run(ctx, c.lead)
	}
	c.lead(ctx)
	return nil
}

func (c *Controller) lead(ctx context.Context) {
	klog.FromContext(ctx).Info("Started leading", "identity", c.loop.settings.Identity, "dryRun", c.loop.settings.DryRun)
	c.writing.Store(true)
	defer c.writing.Store(false)
	c.loop.inbox.putUrgent(input{at: time.Now(), lead: true})
	<-ctx.Done()
	c.loop.finish(ctx)
}
