package integration

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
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

// flag has a manager serve on the client's port.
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
	url := "https://" + process.Loopback(p.port) + path
	request, err := http.NewRequestWithContext(patiently(p.t), http.MethodGet, url, nil)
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

// expect fails the test unless a path answers with a status now.
func (p portClient) expect(path string, want int) {
	p.t.Helper()
	status, body := p.get(path)
	if status != want {
		p.t.Errorf("%s answers %d, want %d: %.300s", path, status, want, body)
	}
}

// await waits until a path answers with a status, and returns the body.
func (p portClient) await(path string, want int) string {
	p.t.Helper()
	var answer string
	retryUntilNil(p.t, func() error {
		status, body := p.get(path)
		if status != want {
			return fmt.Errorf("%s answers %d, want %d: %.300s", path, status, want, body)
		}
		answer = body
		return nil
	})
	return answer
}

// expectMetric waits for a line of a manager's metrics.
func (c *cluster) expectMetric(port portClient, line string) {
	c.t.Helper()
	c.awaitMetricPrefix(port, line+"\n")
}

// awaitMetricPrefix waits for a line of a manager's metrics that begins with a text.
func (c *cluster) awaitMetricPrefix(port portClient, prefix string) {
	c.t.Helper()
	name := prefix[:strings.IndexAny(prefix, "{ ")]
	retryUntilNil(c.t, func() error {
		metrics := port.withCertificate(c.cp.Config).await("/metrics", http.StatusOK)
		var samples []string
		for line := range strings.Lines(metrics) {
			if strings.HasPrefix(line, prefix) {
				return nil
			}
			if strings.HasPrefix(line, name) {
				samples = append(samples, line)
			}
		}
		return fmt.Errorf("the metrics lack %q; of that name they have %q", prefix, samples)
	})
}
