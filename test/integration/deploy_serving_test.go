package integration

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestServingGuardsMetricsAndProfiles(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	c.startManager(anonymous.flag())
	monitor := c.identityOf("prometheus", monitoringGroup)
	stranger := c.identityOf("stranger")

	anonymous.withCertificate(monitor).await("/metrics", http.StatusOK)
	anonymous.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).expect("/metrics", http.StatusOK)
	anonymous.withCertificate(c.cp.Config).expect("/debug/pprof/heap", http.StatusOK)
	anonymous.withCertificate(monitor).expect("/debug/pprof/heap", http.StatusForbidden)
	guarded := []string{
		"/metrics", "/metrics/slis", "/configz", "/flagz", "/statusz", "/debug/pprof/", "/debug/pprof/heap",
	}
	for _, path := range guarded {
		anonymous.expect(path, http.StatusForbidden)
		anonymous.withCertificate(stranger).expect(path, http.StatusForbidden)
		anonymous.withToken(c.cp.TokenFor("stranger")).expect(path, http.StatusForbidden)
		anonymous.withToken("unknown").expect(path, http.StatusUnauthorized)
	}
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		anonymous.await(path, http.StatusOK)
	}
}

func TestServingFlags(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	manager := c.startManager(anonymous.flag(), "--profiling=false", "--authorization-always-allow-paths=/metrics")
	anonymous.expect("/metrics", http.StatusOK)
	anonymous.withCertificate(c.cp.Config).await("/debug/pprof/", http.StatusNotFound)
	// Or the API server would let anybody read these paths.
	manager.proxy.Refuse(proxy.Resource("subjectaccessreviews"), http.StatusInternalServerError)
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		anonymous.await(path, http.StatusOK)
	}

	second := c.launchManager(c.newProxy(), anonymous.flag())
	second.expectExit(1, second.Wait)
	second.awaitLog("--secure-port")
}

func TestServingAsksTheAPIServerThatTheManagerUses(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]func(c *cluster, via *proxy.Proxy) (kubeconfigs, master string){
		"two kubeconfigs": func(c *cluster, via *proxy.Proxy) (string, string) {
			first := filepath.Join(c.t.TempDir(), "context-only")
			must(c.t, os.WriteFile(first, []byte("current-context: test\n"), 0o600))
			return first + string(filepath.ListSeparator) + c.kubeconfig(via.Config), ""
		},
		"--master": func(c *cluster, via *proxy.Proxy) (string, string) {
			overridden := c.newProxy()
			overridden.Refuse(proxy.Everything, http.StatusServiceUnavailable)
			return c.kubeconfig(overridden.Config), via.Config.Host
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			via := c.newProxy()
			port := c.newPortClient()
			kubeconfigs, master := configure(c, via)
			cmd := binary.Command(c.ctx, "--master="+master, "--bind-address=127.0.0.1", port.flag())
			cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfigs)
			c.startProcess(cmd, via)

			port.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).await("/metrics", http.StatusOK)
			port.withCertificate(c.cp.Config).await("/metrics", http.StatusOK)
			port.expect("/metrics", http.StatusForbidden)
		})
	}
}

func TestServingPrefersItsOwnKubeconfigs(t *testing.T) {
	c := newCluster(t)
	port := c.newPortClient()
	authn := c.newProxy()
	authz := c.newProxy()
	manager := c.startManager(port.flag(),
		"--authentication-kubeconfig="+c.kubeconfig(authn.Config),
		"--authorization-kubeconfig="+c.kubeconfig(authz.Config))

	port.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).await("/metrics", http.StatusOK)

	tokens := proxy.Resource("tokenreviews")
	access := proxy.Resource("subjectaccessreviews")
	manager.expectNoRequest(proxy.Resource("tokenreviews", "subjectaccessreviews"))
	expectEqual(t, "token and access reviews at each server", []int{1, 0, 0, 1},
		[]int{authn.Count(tokens), authn.Count(access), authz.Count(tokens), authz.Count(access)})
}

func TestServingBelievesOnlyTheFrontProxysHeaders(t *testing.T) {
	t.Parallel()
	ca, err := controlplane.NewCA()
	must(t, err)
	caFile := filepath.Join(t.TempDir(), "front-proxy-ca")
	must(t, os.WriteFile(caFile, ca.PEM(), 0o600))
	flags := []string{
		"--requestheader-client-ca-file=" + caFile, "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-User", "--requestheader-group-headers=X-Group",
	}
	for name, given := range map[string]struct{ apiServer, manager []string }{
		"from the cluster": {apiServer: flags},
		"from the flags":   {manager: flags},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClusterWithAPIServerFlags(t, given.apiServer...)
			port := c.newPortClient()
			c.startManager(append(given.manager, port.flag())...)
			port.header = http.Header{"X-User": {"prometheus"}, "X-Group": {monitoringGroup}}
			signedAs := func(name string) portClient {
				pair, err := ca.ClientCertificate(name, nil, time.Hour)
				must(t, err)
				certificate := rest.TLSClientConfig{CertData: pair.Cert, KeyData: pair.Key}
				return port.withCertificate(&rest.Config{TLSClientConfig: certificate})
			}

			signedAs("front-proxy").await("/metrics", http.StatusOK)
			signedAs("another").expect("/metrics", http.StatusUnauthorized)
			port.expect("/metrics", http.StatusForbidden)
		})
	}
}

func TestServingDescribesTheProcess(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	// The second flag is refused without the first.
	c.startManager(anonymous.flag(), "--feature-gates=LoggingAlphaOptions=true", "--log-text-split-stream",
		"--large-cluster-size-threshold=77", "--authorization-always-allow-paths=/statusz")
	anonymous.await("/readyz", http.StatusOK)
	admin := anonymous.withCertificate(c.cp.Config)

	expectMentions(t, admin.await("/configz", http.StatusOK), `"LargeClusterSizeThreshold":77`)
	expectMentions(t, admin.await("/flagz", http.StatusOK),
		"large-cluster-size-threshold", "77", "LoggingAlphaOptions=true")
	expectMentions(t, anonymous.await("/statusz", http.StatusOK), "node-lifecycle-manager statusz", "devel", "/flagz")
	expectMentions(t, admin.await("/metrics/slis", http.StatusOK),
		`kubernetes_healthcheck{name="cluster",type="readyz"} 1`)

	refused := c.command("--secure-port=0", "--feature-gates=Unheard=true")
	expectEqual(t, "the exit code for an unknown gate", 1, refused.ExitCode)
	expectMentions(t, refused.Stderr, "invalid --feature-gates", "Unheard", "ContextualLogging")
}

func TestTheDocumentedGrepPrintsALeadersMetric(t *testing.T) {
	c := newCluster(t)
	c.addNode("node")
	scraper := c.newPortClient().withCertificate(c.cp.Config)
	c.startManager(scraper.flag())
	c.expectMetric(scraper, "node_collector_zone_size{zone=\"region:\x00:a\"} 1")
	docs := readManifest(t, "../docs/metrics.md")
	_, after, _ := strings.Cut(string(docs), "/metrics | grep ")
	args, _, _ := strings.Cut(after, "\n")

	grep := exec.CommandContext(c.ctx, "grep", strings.Fields(args)...)
	grep.Stdin = strings.NewReader(scraper.await("/metrics", http.StatusOK))
	output, err := grep.CombinedOutput()

	must(t, err)
	expectEqual(t, "the output", "node_lifecycle_manager_leading 1\n", string(output))
}

func TestEveryDocumentedMetricIsServed(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("a", 3)
	c.addPod("victim", "a-0", objects.TolerateDownNode(0)...)
	scraper := c.newPortClient().withCertificate(c.cp.Config)
	m := c.startManager(scraper.flag())
	c.awaitAdmitted(nodes...)

	allowDeletes := m.proxy.Refuse(podDeletes, http.StatusForbidden)
	silence(nodes[0])
	m.awaitRequest(podDeletes)
	allowDeletes()
	c.pods.ever("victim", objects.Terminating)

	const zone = "{zone=\"region:\x00:a\"}"
	for _, sample := range []string{
		"node_collector_zone_size" + zone + " 3",
		"node_collector_unhealthy_nodes_in_zone" + zone + " 1",
		"node_collector_zone_health" + zone + " 66.6",
		"node_collector_evictions_total" + zone + " 1",
		"taint_eviction_controller_pod_deletions_total 1",
		"taint_eviction_controller_pod_deletion_duration_seconds_count 1",
		`node_collector_update_node_health_duration_seconds_bucket{le="16.384"}`,
		`node_collector_update_all_nodes_health_duration_seconds_bucket{le="163.84"}`,
		"node_lifecycle_manager_detection_delay_seconds_count 1",
		"node_lifecycle_manager_leading 1",
		"node_lifecycle_manager_blind 0",
	} {
		c.awaitMetricPrefix(scraper, sample)
	}

	served := scraper.await("/metrics", http.StatusOK)
	for _, name := range documentedMetrics(t) {
		isServed := strings.Contains(served, "# TYPE "+name+" ")
		if !isServed && !seriesOnlyIfUsed.MatchString(name) {
			t.Errorf("%s is documented, but not served", name)
		}
	}
	for line := range strings.Lines(served) {
		expectNoMention(t, line, "a-0", "victim")
	}
}

// seriesOnlyIfUsed are looked for by the tests of their features.
var seriesOnlyIfUsed = regexp.MustCompile(`^node_lifecycle_manager_(policy_|dry_run_|fence_device_flaw|watchdog_flaw|node_repair)`)

// documentedMetrics returns the names that docs/metrics.md and the alerts rely on.
func documentedMetrics(t *testing.T) []string {
	t.Helper()
	prefixes := []string{
		"node_collector", "node_lifecycle_manager", "taint_eviction_controller", "leader_election", "rest_client",
		"workqueue", "process", "go",
	}
	name := regexp.MustCompile(`\b(` + strings.Join(prefixes, "|") + `)_[a-z_]*[a-z]\b`)
	text := string(readManifest(t, "../docs/metrics.md")) + string(readManifest(t, "alerts.yaml"))
	names := name.FindAllString(text, -1)
	if len(names) < 20 {
		t.Fatalf("the docs and alerts seem to name only these metrics: %q", names)
	}
	return slices.Compact(sorted(names))
}

func TestProbesWhileTheAPIServerIsAway(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	via := c.newProxy()
	end := via.Outage()
	m := c.launchManager(via, anonymous.flag(), noElection).awaitLog(harness.LogWaitingForAPI)
	anonymous.await("/livez", http.StatusOK)
	anonymous.expect("/healthz", http.StatusOK)
	anonymous.expect("/readyz", http.StatusInternalServerError)
	anonymous.withCertificate(c.cp.Config).expect("/metrics", http.StatusServiceUnavailable)

	end()
	anonymous.await("/readyz", http.StatusOK)
	anonymous.withCertificate(c.cp.Config).await("/metrics", http.StatusOK)

	via.Outage()
	m.awaitLog(harness.LogBlind)
	for range 2 * grace / monitorPeriod {
		nothingHappensFor(monitorPeriod)
		anonymous.expect("/livez", http.StatusOK)
	}
}

func TestNotReadyWhileOneCacheIsUnsynced(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	via := c.newProxy()
	end := via.Hold(nodeLists)
	c.launchManager(via, anonymous.flag()).awaitRequest(nodeLists)
	anonymous.await("/livez", http.StatusOK)
	nothingHappensFor(quiet)
	anonymous.expect("/readyz", http.StatusInternalServerError)
	end()
	anonymous.await("/readyz", http.StatusOK)
}

func TestNotReadyWhileRequestsAreRefused(t *testing.T) {
	t.Parallel()
	allNodeWrites := proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status"))
	for name, test := range map[string]struct {
		match  proxy.Match
		status int
	}{
		"all are unauthorized":      {proxy.Everything, http.StatusUnauthorized},
		"node writes are forbidden": {allNodeWrites, http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			anonymous := c.newPortClient()
			m := c.startManager(anonymous.flag(), noElection)
			anonymous.await("/readyz", http.StatusOK)

			end := m.proxy.Refuse(test.match, test.status)
			c.addNodes("a", 2) // Their admission taints are due to come off.
			anonymous.await("/readyz", http.StatusInternalServerError)
			anonymous.expect("/livez", http.StatusOK)
			end()
			anonymous.await("/readyz", http.StatusOK)
		})
	}
}
