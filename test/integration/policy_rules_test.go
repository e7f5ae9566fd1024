package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/cert"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/kubelet"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/proxy"
)

func TestConditionRuleTaintsWhileItHoldsAndUpToMaxAffected(t *testing.T) {
	const lasting = 2 * time.Second
	c := newClusterWithPolicies(t)
	nodes := c.addNodes("a", 4)
	// A fifth of four, rounded down, is none: so one.
	rule := fmt.Sprintf(`conditions: [{type: GPUUnhealthy, status: "True", for: %v, action: NoSchedule}]`, lasting)
	c.setPolicy("gpu", rule, nodes...)
	c.createPod(ownedBy("ReplicaSet", objects.Pod("job", "a-0")))
	c.startManager()
	c.awaitAdmitted(nodes...)

	// The detector's own clock is of no account.
	began := time.Now()
	_, err := c.client.CoreV1().Nodes().PatchStatus(c.ctx, "a-0",
		[]byte(`{"status":{"conditions":[
			{"type":"GPUUnhealthy","status":"True","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`))
	must(t, err)
	onTime(t, "the taint", c.nodes.ever("a-0", hasUnhealthy).At, began, lasting)
	c.events.ever(anyName, eventAbout("a-0", "UnhealthyCondition"))

	nodes[1].SetCondition("GPUUnhealthy", corev1.ConditionTrue)
	c.expectHeld("a-1", "max_affected")
	c.nodes.never("a-1", hasUnhealthy)

	nodes[0].SetCondition("GPUUnhealthy", corev1.ConditionFalse)
	c.nodes.becomes("a-0", objects.Untainted)
	c.nodes.ever("a-1", hasUnhealthy)
	c.deletePolicy("gpu")
	c.nodes.becomes("a-1", objects.Untainted)
	c.pods.never("job", objects.Terminating)
}

func TestConditionRuleDrainsOneNodeAtATimeWithinBudgetsAndHolds(t *testing.T) {
	c := newClusterWithPolicies(t)
	nodes := c.addNodes("a", 4)
	c.setPolicy("gpu", `maxAffected: 2, conditions: [{type: KernelDeadlock, status: "True", action: Drain}]`, nodes...)
	important := ownedBy("ReplicaSet", objects.Pod("guaranteed", "a-0"))
	important.Spec.Containers[0].Resources.Limits = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1"),
		corev1.ResourceMemory: resource.MustParse("1Gi"),
	}
	tolerateUnhealthy := corev1.Toleration{Key: unhealthyKey, Operator: corev1.TolerationOpExists}
	for _, pod := range []*corev1.Pod{
		important,
		ownedBy("ReplicaSet", objects.Pod("the-least", "a-0")),
		ownedBy("DaemonSet", objects.Pod("daemon", "a-0")),
		objects.Pod("ownerless", "a-0"),
		ownedBy("ReplicaSet", objects.Pod("tolerant", "a-0", tolerateUnhealthy)),
		ownedBy("ReplicaSet", objects.Pod("next-node", "a-1")),
		ownedBy("ReplicaSet", labelled(objects.Pod("protected", "a-1"))),
	} {
		c.createPod(pod)
	}
	lift := c.protect("protected")
	manager := c.startManager()
	c.succeed("pause", "--for=1h", "--reason=repair")
	for _, k := range nodes[:2] {
		k.SetCondition("KernelDeadlock", corev1.ConditionTrue)
		c.expectHeld(k.Name(), "pause")
	}
	c.pods.never(anyName, objects.Terminating)

	c.succeed("resume")
	c.pods.ever("next-node", objects.Terminating)
	c.awaitStatus("a-1", "is held by a budget",
		func(n reportedNode) bool { return n.Held.Cause == "disruption_budget" })
	var order []string
	for _, eviction := range manager.proxy.Requests(proxy.All(proxy.Resource("pods/eviction"), succeeded)) {
		order = append(order, eviction.Name)
	}
	expectEqual(t, "the evictions", []string{"the-least", "guaranteed", "next-node"}, order)
	lift()
	c.pods.ever("protected", objects.Terminating)
	manager.expectNoRequest(podDeletes)
}

// kubeletPort is a kubelet's port on loopback, which counts what reaches it.
type kubeletPort struct {
	net.Listener
	connections, certificates, bytes atomic.Int64
}

// serveKubelet completes handshakes with a certificate that nobody signed, or with frozen only accepts.
func (c *cluster) serveKubelet(node string, frozen bool) *kubeletPort {
	c.t.Helper()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(node, nil, nil)
	must(c.t, err)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	must(c.t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
	return c.serveKubeletWith(node, config, frozen)
}

// serveKubeletWith opens a port, and names it in the node's status.
func (c *cluster) serveKubeletWith(node string, config *tls.Config, frozen bool) *kubeletPort {
	c.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	port := &kubeletPort{Listener: listener}
	c.t.Cleanup(func() { _ = port.Close() })
	go port.serve(c.ctx, config, frozen)
	status := fmt.Appendf(nil, `{"status":{
		"addresses":[{"type":"InternalIP","address":"127.0.0.1"}],
		"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}}`, listener.Addr().(*net.TCPAddr).Port)
	_, err = c.client.CoreV1().Nodes().PatchStatus(c.ctx, node, status)
	must(c.t, err)
	return port
}

func (p *kubeletPort) serve(ctx context.Context, config *tls.Config, frozen bool) {
	for {
		conn, err := p.Accept()
		if err != nil {
			return
		}
		p.connections.Add(1)
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if frozen {
			continue
		}
		server := tls.Server(conn, config)
		sent, _ := io.Copy(io.Discard, server)
		p.bytes.Add(sent)
		p.certificates.Add(int64(len(server.ConnectionState().PeerCertificates)))
	}
}

func TestKubeletThatAnswersKeepsItsPodsForAWhile(t *testing.T) {
	const hold, handshakeLimit = 10 * time.Second, 2 * time.Second
	c := newClusterWithPolicies(t)
	c.addNodes("a", 6)
	nodes := []*kubelet.Kubelet{
		c.addNode("answers"), c.addNode("dies-later"), c.addNode("frozen"), c.addNode("no-hold"),
	}
	ports := map[string]*kubeletPort{}
	for _, k := range nodes {
		ports[k.Name()] = c.serveKubelet(k.Name(), k.Name() == "frozen")
	}
	c.setPolicy("gpu", fmt.Sprint("kubeletAnswersHold: ", hold), nodes[:3]...)
	c.addPodEach(3600, nodes...)
	c.startManager()
	c.awaitAdmitted(nodes...)
	expectEqual(t, "connections to a healthy node", 0, ports["answers"].connections.Load())

	last, frozenLast := nodes[0].Silence(), nodes[2].Silence()
	silence(nodes...)
	onTime(t, "Unknown", c.nodes.ever("answers", objects.Unknown).At, last.Sent, grace)
	c.expectHeld("answers", "kubelet_answers")
	// Its kernel accepts, which is no answer, and the marks wait for that result.
	onTime(t, "the mark of the frozen node's pod",
		c.pods.ever("frozen", objects.PodNotReady).At, frozenLast.Sent, grace+handshakeLimit)

	died := time.Now()
	must(t, ports["dies-later"].Close())
	onTime(t, "the taint after the last answer", c.nodes.ever("dies-later", objects.HasNoExecute).At, died, 0)
	onTime(t, "the mark after the hold",
		c.pods.ever("answers", objects.PodNotReady).At, last.Sent, grace+hold-rounding)
	onTime(t, "the taint after the hold",
		c.nodes.ever("answers", objects.HasNoExecute).At, last.Sent, grace+hold-rounding)

	if asked := ports["answers"].connections.Load(); asked < 3 || asked > int64(hold/renewInterval)+2 {
		t.Errorf("%d handshakes in %v, want one in each renewal interval", asked, hold)
	}
	expectEqual(t, "bytes and certificates sent",
		0, ports["answers"].bytes.Load()+ports["answers"].certificates.Load())
	expectEqual(t, "connections without a hold", 0, ports["no-hold"].connections.Load())
}

func TestPolicyThatCannotWorkSaysWhy(t *testing.T) {
	c := newClusterWithPolicies(t)
	c.setPolicy("spot", "podEvictionTimeout: 5s")
	c.startManager("--taint-eviction=false")
	c.awaitColumns("spot", "Reason=TaintEvictionOff")
}
