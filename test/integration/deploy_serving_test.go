package integration

import (
	"fmt"
	"io"
	"maps"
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
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

// monitoringGroup may read /metrics in every cluster.
const monitoringGroup = "system:monitoring"

// portClient is a client of a manager's HTTPS port.
type portClient struct {
	t        *testing.T
	port     int
	identity rest.Config
	header   http.Header
}

// newPortClient picks a port, and returns an anonymous client of it.
func (c *cluster) newPortClient() portClient {
	c.t.Helper()
	port, err := process.FreePort()
	must(c.t, err)
	return portClient{t: c.t, port: port}
}

func (p portClient) flag() string { return fmt.Sprintf("--secure-port=%d", p.port) }

func (p portClient) withToken(token string) portClient {
	p.identity = rest.Config{BearerToken: token}
	return p
}

func (p portClient) withCertificate(of *rest.Config) portClient {
	p.identity = rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: of.CertData, KeyData: of.KeyData}}
	return p
}

// get returns status 0 if nothing answers.
func (p portClient) get(path string) (status int, body string) {
	p.t.Helper()
	p.identity.Insecure = true // The manager signs its own certificate.
	client, err := rest.HTTPClientFor(&p.identity)
	must(p.t, err)
	request, err := http.NewRequestWithContext(patiently(p.t), http.MethodGet, "https://"+process.Loopback(p.port)+path, nil)
	must(p.t, err)
	maps.Copy(request.Header, p.header)
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	content, err := io.ReadAll(response.Body)
	must(p.t, err)
	must(p.t, response.Body.Close())
	return response.StatusCode, string(content)
}

func (p portClient) expect(path string, want int) {
	p.t.Helper()
	if status, body := p.get(path); status != want {
		p.t.Errorf("%s: got %d, want %d: %.300s", path, status, want, body)
	}
}

func (p portClient) await(path string, want int) (body string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s answers %d", path, want), func() bool {
		var status int
		status, body = p.get(path)
		return status == want
	})
	return body
}

func TestServingGuardsMetricsAndProfiles(t *testing.T) {
	c := newCluster(t)
	anonymous := c.newPortClient()
	c.startManager(anonymous.flag())
	monitor, err := c.cp.ConfigFor("prometheus", monitoringGroup)
	must(t, err)
	stranger, err := c.cp.ConfigFor("stranger")
	must(t, err)

	anonymous.withCertificate(monitor).await("/metrics", http.StatusOK)
	anonymous.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).expect("/metrics", http.StatusOK)
	anonymous.withCertificate(c.cp.Config).expect("/debug/pprof/heap", http.StatusOK)
	anonymous.withCertificate(monitor).expect("/debug/pprof/heap", http.StatusForbidden)
	for _, path := range []string{"/metrics", "/metrics/slis", "/configz", "/flagz", "/statusz", "/debug/pprof/", "/debug/pprof/heap"} {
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
			via, port := c.newProxy(), c.newPortClient()
			kubeconfigs, master := configure(c, via)
			cmd := binary.Command(c.ctx, "--master="+master, "--bind-address=127.0.0.1", port.flag())
			cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfigs)
			started, err := process.Start(cmd, t.TempDir())
			must(t, err)
			c.adopt(started, via)

			port.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).await("/metrics", http.StatusOK)
			port.withCertificate(c.cp.Config).await("/metrics", http.StatusOK)
			port.expect("/metrics", http.StatusForbidden)
		})
	}
}

func TestServingPrefersItsOwnKubeconfigs(t *testing.T) {
	c := newCluster(t)
	port, authn, authz := c.newPortClient(), c.newProxy(), c.newProxy()
	manager := c.startManager(port.flag(),
		"--authentication-kubeconfig="+c.kubeconfig(authn.Config), "--authorization-kubeconfig="+c.kubeconfig(authz.Config))

	port.withToken(c.cp.TokenFor("prometheus", monitoringGroup)).await("/metrics", http.StatusOK)

	tokens, access := proxy.Resource("tokenreviews"), proxy.Resource("subjectaccessreviews")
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
				return port.withCertificate(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: pair.Cert, KeyData: pair.Key}})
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
	expectMentions(t, admin.await("/flagz", http.StatusOK), "large-cluster-size-threshold", "77", "LoggingAlphaOptions=true")
	expectMentions(t, anonymous.await("/statusz", http.StatusOK), "node-lifecycle-manager statusz", "devel", "/flagz")
	expectMentions(t, admin.await("/metrics/slis", http.StatusOK), `kubernetes_healthcheck{name="cluster",type="readyz"} 1`)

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
	docs, err := harness.ReadManifest("../docs/metrics.md")
	must(t, err)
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

	deletes := proxy.Verb("delete")
	allowDeletes := m.proxy.Refuse(deletes, http.StatusForbidden)
	silence(nodes[0])
	m.awaitRequest(deletes)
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
		eventually(t, fmt.Sprintf("/metrics has %q", sample), func() bool {
			return strings.Contains(scraper.await("/metrics", http.StatusOK), "\n"+sample)
		})
	}

	served := scraper.await("/metrics", http.StatusOK)
	for _, name := range documentedMetrics(t) {
		if !strings.Contains(served, "# TYPE "+name+" ") && !seriesOnlyIfUsed.MatchString(name) {
			t.Errorf("%s is not served", name)
		}
	}
	if strings.Contains(served, "a-0") || strings.Contains(served, "victim") {
		t.Error("a metric names a node or a pod")
	}
}

// seriesOnlyIfUsed are looked for by the tests of their features.
var seriesOnlyIfUsed = regexp.MustCompile(`^node_lifecycle_manager_(policy_|dry_run_|fence_device_flaw)`)

// documentedMetrics returns the names that docs/metrics.md and the alerts rely on.
func documentedMetrics(t *testing.T) []string {
	t.Helper()
	docs, err := harness.ReadManifest("../docs/metrics.md")
	must(t, err)
	alerts, err := harness.ReadManifest("alerts.yaml")
	must(t, err)
	name := regexp.MustCompile(`\b(node_collector|node_lifecycle_manager|taint_eviction_controller|leader_election|rest_client|workqueue|process|go)_[a-z_]*[a-z]\b`)
	names := name.FindAllString(string(docs)+string(alerts), -1)
	if len(names) < 20 {
		t.Fatalf("found only %q", names)
	}
	slices.Sort(names)
	return slices.Compact(names)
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

	defer via.Outage()()
	m.awaitLog(harness.LogBlind)
	for until := time.Now().Add(2 * grace); time.Now().Before(until); time.Sleep(monitorPeriod) {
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
	time.Sleep(quiet)
	anonymous.expect("/readyz", http.StatusInternalServerError)
	end()
	anonymous.await("/readyz", http.StatusOK)
}

func TestNotReadyWhileRequestsAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		match  proxy.Match
		status int
	}{
		"all are unauthorized":      {proxy.Everything, http.StatusUnauthorized},
		"node writes are forbidden": {proxy.All(proxy.Writes, proxy.Resource("nodes", "nodes/status")), http.StatusForbidden},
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
