// Package check finds what would keep node-lifecycle-manager from doing its
// job in a cluster. It changes nothing there.
package check

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const requestTimeout = 10 * time.Second

var (
	oldestTested = version.MajorMinor(1, 25)
	newestTested = version.MajorMinor(1, 37)
)

// Run makes every check once. alsoNeeded are permissions that opts does not imply.
// Unlike Monitor, it allows for a config that is not the manager's.
func Run(ctx context.Context, config *rest.Config, opts *options.Options, alsoNeeded ...authorizationv1.ResourceAttributes) Findings {
	c, err := newChecker(config, opts, alsoNeeded)
	if err != nil {
		return Findings{{Check: "api-server", Result: Fail, Detail: err.Error(), Remedy: "Repair the kubeconfig."}}
	}
	findings, answered := c.run(ctx)
	if !answered {
		return findings
	}
	findings.advise("lease-durations", c.checkLeaseDurations(ctx))
	return c.allowForCaller(ctx, append(findings, c.checkFencing(ctx)...))
}

type checker struct {
	config *rest.Config
	client kubernetes.Interface
	raw    *kube.Client
	opts   *options.Options
	needed []authorizationv1.ResourceAttributes

	// The checks that the monitor spaces out.
	permissions, heartbeats, history memo
}

func newChecker(config *rest.Config, opts *options.Options, alsoNeeded []authorizationv1.ResourceAttributes) (*checker, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	raw, err := kube.NewClient(config, rate.NewLimiter(rate.Inf, 0))
	return &checker{config: config, client: client, raw: raw, opts: opts, needed: append(permissionsFor(opts), alsoNeeded...)}, err
}

func (c *checker) run(ctx context.Context) (findings Findings, answered bool) {
	server, err := serverVersion(ctx, c.client)
	var kcms controllerManagers
	var x extras
	if err == nil {
		kcms, x = findControllerManagers(ctx, c.client, server), c.readExtras(ctx)
	}
	ask := func(name string, check func() Finding) {
		if err != nil {
			findings.add(name, unknown("not checked").remedy("Reach the API server first."))
			return
		}
		findings.add(name, check())
	}
	findings.add("api-server", judgeServer(c.config.Host, server, err))
	ask(permissionsCheck, func() Finding { return c.permissions.get(ctx, c.checkPermissions) })
	ask("built-in-controller", func() Finding { return kcms.judgeBuiltIn(c.opts) })
	ask("other-controllers", kcms.judgeOthers)
	ask("taint-eviction", func() Finding { return kcms.judgeEviction(c.opts, x.thatDelay()...) })
	ask(heartbeatsCheck, func() Finding {
		return c.heartbeats.get(ctx, func(ctx context.Context) Finding { return c.checkHeartbeats(ctx, x) })
	})
	if x.served {
		findings.add(policiesCheck, c.checkPolicies(ctx, x))
	}
	findings.add(certificateCheck, checkCertificate(c.config, time.Now()))
	if err == nil {
		findings.advise("history", c.history.get(ctx, c.checkHistory))
	}
	findings.advise("tuned-flags", kcms.judgeTuning(c.opts))
	findings.advise("grace-period", judgeGrace(c.opts.NodeMonitorGracePeriod))
	return findings, err == nil
}

func serverVersion(ctx context.Context, client kubernetes.Interface) (*version.Version, error) {
	info, err := client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return version.ParseGeneric(info.GitVersion)
}

func judgeServer(host string, server *version.Version, err error) Finding {
	switch {
	case apierrors.IsUnauthorized(err):
		return fail("%s does not accept our credentials", host).remedy("Renew the kubeconfig.")
	case err != nil:
		return fail("no answer from %s: %v", host, err).remedy("Correct --kubeconfig or --master, or start the API server.")
	case server.LessThan(oldestTested):
		return fail("%s runs Kubernetes %s", host, server).remedy("Upgrade the cluster to %s or later.", oldestTested)
	case server.AtLeast(newestTested.AddMinor(1)):
		return unknown("%s runs Kubernetes %s; this build was tested up to %s", host, server, newestTested).
			remedy("Upgrade node-lifecycle-manager, or try it with --dry-run first.")
	}
	return pass("%s runs Kubernetes %s", host, server)
}
