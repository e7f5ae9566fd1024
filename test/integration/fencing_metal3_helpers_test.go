//go:build fencing || ecosystem

package integration

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

const hostNamespace = "metal3"

// applyText applies a manifest. It tries again, since a new CRD takes a moment to be served.
func (c *cluster) applyText(manifest string) {
	c.t.Helper()
	retryUntilNil(c.t, func() error { return harness.Apply(c.ctx, c.cp.Config, []byte(manifest)) })
}

// applyIn applies a shipped manifest as kubectl apply --namespace does.
func (c *cluster) applyIn(namespace, name string) {
	c.t.Helper()
	manifest := string(readManifest(c.t, name))
	c.applyText(strings.ReplaceAll(manifest, "\nmetadata:\n", "\nmetadata:\n  namespace: "+namespace+"\n"))
}

// installMetal3 serves BareMetalHosts. No operator acts on them.
func (c *cluster) installMetal3() {
	c.t.Helper()
	c.spoiled = true
	c.applyText(bmc.HostCRD)
	c.applyText("{apiVersion: v1, kind: Namespace, metadata: {name: " + hostNamespace + "}}")
}

// addHost adds a BareMetalHost and its Secret.
func (c *cluster) addHost(name, address, password string) {
	c.t.Helper()
	c.applyText(bmc.Secret(hostNamespace, name+"-bmc", password))
	c.applyText(bmc.Host(hostNamespace, name, address))
}

// claimHost gives a node the providerID of a host.
func (c *cluster) claimHost(node, host string) {
	c.t.Helper()
	c.updateNode(node, func(node *corev1.Node) {
		node.Spec.ProviderID = fmt.Sprintf("metal3://%s/%[2]s/%[2]s-machine", hostNamespace, host)
	})
}

func (c *cluster) host(name string) *unstructured.Unstructured {
	c.t.Helper()
	hosts := schema.GroupVersionResource{Group: "metal3.io", Version: "v1alpha1", Resource: "baremetalhosts"}
	client := dynamic.NewForConfigOrDie(c.cp.Config).Resource(hosts).Namespace(hostNamespace)
	host, err := client.Get(c.ctx, name, metav1.GetOptions{})
	must(c.t, err)
	return host
}
