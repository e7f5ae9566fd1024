// Package nodelifecycle runs one replica of the node lifecycle manager. It connects the watches and the writer to
// the decision loop, turns that loop on the real clock, and leads or stands by.
package nodelifecycle

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
	driver  *driver
	api     *kube.Client
	limiter *rate.Limiter
	access  *accessMonitor
	// elector is nil if leader election is off.
	elector *leaderelection.Elector
	// writing is true from the start of a term until the last write has ended.
	writing atomic.Bool
}

// New checks the configuration and makes no request.
func New(config Config) (*Controller, error) {
	opts := config.Options
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	settings, err := settingsOf(opts)
	if err != nil {
		return nil, err
	}
	register := legacyregistry.Register
	if config.Registry != nil {
		register = config.Registry.Register
	}
	collectors, err := metrics.New(register, opts.DryRun)
	if err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}
	limiter := rate.NewLimiter(rate.Limit(opts.QPS), opts.Burst)
	c := &Controller{
		driver:  newDriver(settings, limiter, collectors),
		limiter: limiter,
		access:  &accessMonitor{refused: map[string]refusal{}},
	}
	if err := c.connect(config); err != nil {
		return nil, fmt.Errorf("building the API client: %w", err)
	}
	if err := c.addFencing(opts, register); err != nil {
		return nil, err
	}
	return c, nil
}

// settingsOf returns the settings that the flags give, and those that say which replica this is.
func settingsOf(opts *options.Options) (policy.ManagerSettings, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return policy.ManagerSettings{}, fmt.Errorf("naming this replica: %w", err)
	}
	settings := flagsettings.Settings(opts)
	settings.Identity = hostname + "_" + string(uuid.NewUUID())
	settings.Version = buildinfo.Version()
	settings.Host = hostname
	if nodeName := strings.TrimSpace(os.Getenv("NODE_NAME")); nodeName != "" {
		settings.Host = nodeName
	}
	return settings, nil
}

// connect builds the clients. None of them throttles, because the loop keeps the rate limit.
func (c *Controller) connect(config Config) error {
	client := rest.CopyConfig(config.Client)
	client.UserAgent = records.FieldManager
	client.QPS = -1
	client.RateLimiter = nil
	client.Wrap(c.access.wrap)
	if c.driver.elects() {
		if err := c.connectElector(client, config.Options); err != nil {
			return err
		}
	}
	return c.connectDriver(client, config.Options)
}

func (c *Controller) connectElector(client *rest.Config, opts *options.Options) error {
	leases, err := coordinationclient.NewForConfig(client)
	if err != nil {
		return err
	}
	events, err := coreclient.NewForConfig(client)
	if err != nil {
		return err
	}
	c.elector = leaderelection.New(leaderelection.Config{
		Client:         statusErrorLeases{LeasesGetter: leases, statusError: &c.driver.statusError},
		Events:         events,
		Identity:       c.driver.settings.Identity,
		RunsOn:         c.driver.settings.RunsOn,
		Host:           c.driver.settings.Host,
		Election:       opts.LeaderElection,
		OnLeaseWritten: c.driver.loop.WriteSeen,
	})
	return nil
}

// connectDriver builds the watches and the writer. Unlike the election's, their writes need the right to write.
func (c *Controller) connectDriver(client *rest.Config, opts *options.Options) error {
	client = rest.CopyConfig(client)
	client.Wrap(func(next http.RoundTripper) http.RoundTripper { return writer.Gate(next, c.mayWrite) })
	api, err := kube.NewClient(client, c.limiter)
	if err != nil {
		return err
	}
	heartbeats, err := kube.NewClient(kube.Batched(client), c.limiter)
	if err != nil {
		return err
	}
	c.api = api

	d := c.driver
	d.feeds[kube.Nodes] = kube.NewFeed(api, kube.Nodes, d.loop.Observe)
	d.feeds[kube.Leases] = kube.NewFeed(heartbeats, kube.Leases, d.loop.Observe)
	d.podWatches = kube.NewPodWatches(api, d.loop.Observe)
	home := records.Home{Namespace: opts.LeaderElection.ResourceNamespace, Name: opts.LeaderElection.ResourceName}
	d.writer = writer.New(api, home)
	return nil
}

// mayWrite reports whether a write may leave for the API server now.
func (c *Controller) mayWrite() bool {
	if c.driver.settings.DryRun || !c.writing.Load() {
		return false
	}
	return c.elector == nil || c.elector.Holds()
}

// mayAct reports whether a job may change something outside the cluster now. No precondition guards such a change,
// so the plan behind it must be current.
func (c *Controller) mayAct() bool {
	return c.mayWrite() && c.driver.loop.PlansAreCurrent()
}

// SetBuiltInPods tells the replica what the flags in kube-controller-manager's pods say. The periodic checks read
// those anyway, so the replica makes no request of its own. It may be called before Run.
func (c *Controller) SetBuiltInPods(pods records.BuiltIn) {
	c.driver.loop.BuiltInPods(pods)
}

// WriteComparison writes how a dry run compared with what really happened, as table, wide, json or yaml.
// Call it once, after Run. Without a dry run it writes nothing.
func (c *Controller) WriteComparison(w io.Writer, format string) error {
	if c.driver.shadow == nil {
		return nil
	}
	return output.Format(format).Print(w, c.driver.shadow.Conclude(time.Now()))
}

// Run works until ctx ends, and then hands over and returns nil. If the Lease is
// lost it returns leaderelection.ErrLost, and ErrResigned if it gave the Lease up for a standby. A Controller runs once.
func (c *Controller) Run(ctx context.Context) error {
	// The loop and the watches outlive ctx, to see the last writes through before the Lease is given up.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stopBackground()
	running.Go(func() { c.driver.run(background) })
	running.Go(func() { c.api.FollowPolicies(background, c.driver.loop.Policies) })
	for _, feed := range c.driver.feeds {
		running.Go(func() { feed.Run(background) })
	}
	return c.standByAndLead(ctx)
}

// standByAndLead campaigns only with full caches, so that a cold replica never takes the Lease before a warm one.
func (c *Controller) standByAndLead(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-c.driver.synced:
	}
	if c.elector != nil {
		return c.elector.Run(ctx, c.lead)
	}
	c.lead(ctx)
	return nil
}

// lead is one term, which lasts until ctx ends.
func (c *Controller) lead(ctx context.Context) {
	settings := c.driver.settings
	klog.FromContext(ctx).Info("Started leading", "identity", settings.Identity, "dryRun", settings.DryRun)
	c.writing.Store(true)
	defer c.writing.Store(false)
	c.driver.lead()
	<-ctx.Done()
	c.driver.handOver(ctx)
}
