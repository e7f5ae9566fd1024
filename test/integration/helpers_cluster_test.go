package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/recorder"
)

// The short timings of all tests.
const (
	renewInterval = time.Second
	monitorPeriod = 500 * time.Millisecond
	grace         = 4 * time.Second
	// patience bounds every wait for something that must happen.
	patience = 40 * time.Second
	// startupPatience bounds the start of an API server, which needs seconds of CPU.
	startupPatience = 3 * time.Minute
	// slack is what a busy machine may add to a time that the contract promises.
	slack = 3 * time.Second
	// quiet is long enough for a controller to do what it must not.
	quiet = 2 * time.Second
)

// rounding is what a deadline may be put off by, because API times are whole seconds.
const rounding = time.Second

// cluster is one test's own control plane, kubelets and record. Its methods end the test on an error.
type cluster struct {
	t   *testing.T
	ctx context.Context
	cp  *controlplane.ControlPlane
	// client is an administrator's, and bypasses the fault proxies.
	client kubernetes.Interface
	fleet  *kubelet.Fleet

	nodes  observed[*corev1.Node]
	pods   observed[*corev1.Pod]
	events observed[*corev1.Event]

	// spoiled keeps the control plane from being used again. Set it in a test that changes more than
	// wipedPrefixes covers.
	spoiled bool
}

// newCluster makes the test parallel, and gives it an empty cluster with no controller.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	return newClusterWithAPIServerFlags(t)
}

// newClusterWithAPIServerFlags pays for a new control plane, if there are any flags.
func newClusterWithAPIServerFlags(t *testing.T, flags ...string) *cluster {
	t.Helper()
	t.Parallel()
	return openCluster(t, flags...)
}

// openCluster leaves it to the test when to become parallel.
func openCluster(t *testing.T, flags ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, ctx: t.Context(), spoiled: len(flags) > 0}
	c.borrowControlPlane(flags)
	fleet, err := kubelet.NewFleet(c.ctx, c.cp.Config, kubelet.Options{RenewInterval: renewInterval})
	must(t, err)
	t.Cleanup(fleet.Stop)
	c.fleet = fleet
	c.startRecording()
	return c
}

// borrowControlPlane takes a control plane from the pool until the test ends.
func (c *cluster) borrowControlPlane(apiServerFlags []string) {
	c.t.Helper()
	starting, cancel := context.WithTimeout(c.ctx, startupPatience)
	defer cancel()
	cp, err := controlPlanes.take(starting, apiServerFlags)
	must(c.t, err)
	c.cp = cp
	c.client = cp.Client
	c.t.Cleanup(func() {
		if c.spoiled || c.t.Failed() {
			must(c.t, cp.Stop())
			return
		}
		must(c.t, controlPlanes.giveBack(cp))
	})
}

// startRecording keeps every version of the nodes, pods and events, and shows their timeline if the test fails.
func (c *cluster) startRecording() {
	c.t.Helper()
	record, err := recorder.Start(c.ctx, c.client)
	must(c.t, err)
	c.nodes = observed[*corev1.Node]{History: &record.Nodes, t: c.t, kind: "node", describe: describeNode}
	c.pods = observed[*corev1.Pod]{History: &record.Pods, t: c.t, kind: "pod", describe: describePod}
	c.events = observed[*corev1.Event]{History: &record.Events, t: c.t, kind: "event", describe: describeEvent}
	c.t.Cleanup(func() {
		if !c.t.Failed() {
			return
		}
		var timeline strings.Builder
		for _, change := range record.Timeline() {
			fmt.Fprintf(&timeline, "%s %s %s\n", change.At.Format(clock), change.Object, change.What)
		}
		c.t.Logf("seen through the API:\n%s", &timeline)
	})
}

// serverVersion asks the API server for its version.
func (c *cluster) serverVersion() *version.Version {
	c.t.Helper()
	server, err := c.client.Discovery().ServerVersion()
	must(c.t, err)
	return version.MustParseGeneric(server.GitVersion)
}

// identityOf returns a client configuration with a certificate for a user.
func (c *cluster) identityOf(user string, groups ...string) *rest.Config {
	c.t.Helper()
	identity, err := c.cp.ConfigFor(user, groups...)
	must(c.t, err)
	return identity
}

// managerIdentity holds the shipped RBAC and nothing more.
func (c *cluster) managerIdentity() *rest.Config {
	c.t.Helper()
	return c.identityOf(harness.User)
}

// managerIdentityLasting is managerIdentity with a certificate that expires after a time.
func (c *cluster) managerIdentityLasting(lifetime time.Duration) *rest.Config {
	c.t.Helper()
	pair, err := c.cp.CA.ClientCertificate(harness.User, nil, lifetime)
	must(c.t, err)
	identity := c.managerIdentity()
	identity.CertData = pair.Cert
	identity.KeyData = pair.Key
	return identity
}

// operatorIdentity holds the shipped operator role and nothing more.
func (c *cluster) operatorIdentity() *rest.Config {
	c.t.Helper()
	const binding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: on-call}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "node-lifecycle-manager:operator"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: on-call}]`
	must(c.t, harness.Apply(c.ctx, c.cp.Config, []byte(binding)))
	return c.identityOf("on-call")
}

// kubeconfig writes a client configuration to a file.
func (c *cluster) kubeconfig(config *rest.Config) string {
	c.t.Helper()
	path, err := c.cp.Kubeconfig(config)
	must(c.t, err)
	return path
}

// readManifest returns a file of the checkout, by its path from the manifests folder.
func readManifest(t *testing.T, name string) []byte {
	t.Helper()
	content, err := harness.ReadManifest(name)
	must(t, err)
	return content
}
