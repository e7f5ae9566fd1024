// Package check finds what would keep node-lifecycle-manager from doing its job in a cluster. It
// changes nothing there.
//
// Each check returns a Finding. A function named check… reads the cluster, and one named judge… only
// weighs what has been read. Run serves the check command, and Monitor the manager's own log.
package check

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/kcm"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

const requestTimeout = 10 * time.Second

// These are the versions of Kubernetes between which this build is tested.
var (
	oldestTested = version.MajorMinor(1, 25)
	newestTested = version.MajorMinor(1, 37)
)

// These are the names of the checks, which users' programs match on.
const (
	serverCheck           = "api-server"
	flagsCheck            = "flags"
	builtInCheck          = "built-in-controller"
	otherControllersCheck = "other-controllers"
	evictionCheck         = "taint-eviction"
	heartbeatsCheck       = "kubelet-heartbeats"
	certificateCheck      = "certificate"
	historyCheck          = "history"
	tunedFlagsCheck       = "tuned-flags"
	gracePeriodCheck      = "grace-period"
	leaseDurationsCheck   = "lease-durations"
)

// Run makes every check once. alsoNeeded are permissions that the manager needs beyond what opts imply.
// Unlike Monitor, Run allows for a config, flags and a machine that are an operator's and not the manager's:
// each of the flags of opts that was not given takes the value of the running manager.
func Run(
	ctx context.Context,
	config *rest.Config,
	opts *options.Options,
	flags *pflag.FlagSet,
	alsoNeeded ...authorizationv1.ResourceAttributes,
) Findings {
	c, err := newChecker(config, opts, alsoNeeded)
	if err != nil {
		return Findings{{Check: serverCheck, Result: Fail, Detail: err.Error(), Remedy: "Repair the kubeconfig."}}
	}
	c.leader = c.readRunningLeader(ctx)
	origin := c.adoptLeadersFlags(flags)
	c.needed = append(permissionsFor(opts), alsoNeeded...)

	findings, reached := c.runQuickChecks(ctx)
	if !reached {
		return findings
	}
	origin.Check = flagsCheck
	findings = slices.Insert(findings, 1, origin)
	findings.advise(leaseDurationsCheck, c.checkLeaseDurations(ctx))
	findings = append(findings, c.checkFencing(ctx)...)
	return c.allowForCaller(ctx, findings)
}

// checker checks one cluster against one set of options.
type checker struct {
	config *rest.Config
	client kubernetes.Interface
	// raw reads policies, and objects in the trimmed form that the manager uses.
	raw  *kube.Client
	opts *options.Options
	// reader finds the leader. Its clock is the API server's, since a laptop's may be minutes off.
	reader *status.Reader
	// needed is every permission that the manager needs.
	needed []authorizationv1.ResourceAttributes
	// leader is the status of the running manager. It is nil if none is known, and inside the manager.
	leader *records.Status
	// tellManager gets each reading of kube-controller-manager's pods. It is nil outside the manager.
	tellManager func(records.BuiltIn)

	// These findings cost many requests, so Monitor does not repeat them in every round.
	permissions, heartbeats, history cachedFinding
}

func newChecker(
	config *rest.Config, opts *options.Options, alsoNeeded []authorizationv1.ResourceAttributes,
) (*checker, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	reader := &status.Reader{Home: homeOf(opts)}
	config.Wrap(reader.Clock.Wrap)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	raw, err := kube.NewClient(config, rate.NewLimiter(rate.Inf, 0))
	if err != nil {
		return nil, err
	}
	reader.Client = client
	needed := append(permissionsFor(opts), alsoNeeded...)
	return &checker{config: config, client: client, raw: raw, reader: reader, opts: opts, needed: needed}, nil
}

// runQuickChecks makes the checks that wait for nothing, and reports whether it reached the API server.
func (c *checker) runQuickChecks(ctx context.Context) (findings Findings, reached bool) {
	server, err := kcm.ServerVersion(ctx, c.client)
	findings.add(serverCheck, judgeServer(c.config.Host, server, err))
	if err != nil {
		return append(findings, c.checkWithoutServer()...), false
	}
	kcms := c.readControllerManagers(ctx, server)
	x := c.readExtras(ctx)

	findings.add(permissionsCheck, c.permissions.get(func() Finding { return c.checkPermissions(ctx) }))
	findings.add(builtInCheck, kcms.judgeBuiltIn(c.opts, records.PoliciesOf(x.Items)...))
	findings.add(otherControllersCheck, kcms.judgeOthers(c.opts))
	findings.add(evictionCheck, kcms.judgeEviction(c.opts, x))
	findings.add(heartbeatsCheck, c.heartbeats.get(func() Finding { return c.checkHeartbeats(ctx, x) }))
	if x.served {
		findings.add(policiesCheck, c.checkPolicies(ctx, x))
	}
	findings.add(certificateCheck, checkCertificate(c.config, time.Now()))
	findings.advise(historyCheck, c.history.get(func() Finding { return c.checkHistory(ctx) }))
	findings.advise(tunedFlagsCheck, kcms.judgeTuning(c.opts))
	findings.advise(gracePeriodCheck, judgeGrace(c.opts.NodeMonitorGracePeriod))
	return findings, true
}

// readControllerManagers shares what it reads with the manager or, outside the manager, adds what the leader knows.
func (c *checker) readControllerManagers(ctx context.Context, server *version.Version) controllerManagers {
	kcms := controllerManagers{Instances: kcm.List(ctx, c.client, server)}
	if c.tellManager == nil {
		kcms.leader = c.readLeaderStatus(ctx)
	} else if kcms.Listed {
		// After a failed list, the manager keeps the reading that it has.
		c.tellManager(kcms.Summary())
	}
	return kcms
}

// checkWithoutServer makes the checks that need no API server, and lists the others as not checked.
func (c *checker) checkWithoutServer() Findings {
	var findings Findings
	skipped := []string{permissionsCheck, builtInCheck, otherControllersCheck, evictionCheck, heartbeatsCheck}
	for _, name := range skipped {
		findings.add(name, unknown("not checked").remedy("Reach the API server first."))
	}
	findings.add(certificateCheck, checkCertificate(c.config, time.Now()))
	findings.advise(gracePeriodCheck, judgeGrace(c.opts.NodeMonitorGracePeriod))
	return findings
}

// judgeServer takes the results of kcm.ServerVersion.
func judgeServer(host string, server *version.Version, err error) Finding {
	switch {
	case apierrors.IsUnauthorized(err):
		return fail("%s does not accept the credentials of this kubeconfig", host).
			remedy("Renew the kubeconfig.")
	case err != nil:
		return fail("no answer from %s: %v", host, err).
			remedy("Correct --kubeconfig or --master, or start the API server.")
	case server.LessThan(oldestTested):
		return fail("%s runs Kubernetes %s", host, server).
			remedy("Upgrade the cluster to %s or later.", oldestTested)
	case server.AtLeast(newestTested.AddMinor(1)):
		return unknown("%s runs Kubernetes %s; this build was tested up to %s", host, server, newestTested).
			remedy("Upgrade node-lifecycle-manager, or try it with --dry-run first.")
	default:
		return pass("%s runs Kubernetes %s", host, server)
	}
}
