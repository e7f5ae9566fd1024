package live

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// The manifests with the rights that a device file may need.
const (
	secretsManifest = "manifests/rbac-fencing-secrets.yaml"
	// HostsManifest grants what bareMetalHosts needs.
	HostsManifest = "manifests/rbac-fencing-metal3.yaml"
)

// BareMetalHosts is where Metal3's hosts are served.
var BareMetalHosts = schema.GroupVersionResource{Group: "metal3.io", Version: "v1alpha1", Resource: "baremetalhosts"}

// DeviceCluster implements devices.Cluster.
type DeviceCluster struct {
	Client *kube.Client
	// hosts is the latest full list. Only ListHosts uses it, and has only one caller.
	hosts []bareMetalHost
}

// bareMetalHost is the few fields of a BareMetalHost that we need.
type bareMetalHost struct {
	Metadata struct {
		Namespace, Name string
		UID             types.UID
		Generation      int64
		Annotations     map[string]string
	}
	Spec struct {
		BMC         devices.HostBMC
		Online      *bool
		ConsumerRef struct{ Name string }
	}
}

// GetSecret implements devices.Cluster. It is outside the rate limit, which a failover needs for its writes.
func (c *DeviceCluster) GetSecret(ctx context.Context, name types.NamespacedName) (map[string][]byte, error) {
	var secret v1.Secret
	request := c.Client.Core.Get().Namespace(name.Namespace).Resource("secrets").Name(name.Name)
	err := decodeUnlogged(ctx, request, &secret)
	return secret.Data, withRoleAdvice(err, secretsManifest)
}

// ListHosts implements devices.Cluster. Hosts are large, so it reads them only if their metadata shows a new spec.
func (c *DeviceCluster) ListHosts(ctx context.Context, namespace, selector string) ([]devices.BareMetalHost, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if err := c.Client.AwaitRateLimit(ctx); err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: selector}
	current, err := c.Client.Metadata.Resource(BareMetalHosts).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, withRoleAdvice(err, HostsManifest)
	}
	if !slices.EqualFunc(c.hosts, current.Items, sameSpec) {
		c.Client.SpendToken()
		var list struct{ Items []bareMetalHost }
		request := c.Client.Core.Get().AbsPath(hostsPath(namespace)).Param("labelSelector", selector)
		if err := decodeUnlogged(ctx, request, &list); err != nil {
			return nil, err
		}
		c.hosts = list.Items
	}
	// An annotation makes no new generation, so only the metadata is current.
	held := map[types.UID]bool{}
	for _, host := range current.Items {
		_, held[host.UID] = host.Annotations[devices.HoldAnnotation]
	}
	var hosts []devices.BareMetalHost
	for _, host := range c.hosts {
		hosts = append(hosts, devices.BareMetalHost{
			NamespacedName: types.NamespacedName{Namespace: host.Metadata.Namespace, Name: host.Metadata.Name},
			UID:            host.Metadata.UID,
			BMC:            host.Spec.BMC,
			Consumer:       host.Spec.ConsumerRef.Name,
			Held:           held[host.Metadata.UID],
		})
	}
	return hosts, nil
}

func sameSpec(known bareMetalHost, current metav1.PartialObjectMetadata) bool {
	return known.Metadata.UID == current.UID && known.Metadata.Generation == current.Generation
}

// ReadHost implements devices.Cluster. It lists by name, which needs no further right.
func (c *DeviceCluster) ReadHost(ctx context.Context, host devices.BareMetalHost) (devices.HostPower, error) {
	c.Client.SpendToken()
	var list struct{ Items []bareMetalHost }
	request := c.Client.Core.Get().AbsPath(hostsPath(host.Namespace)).Param("fieldSelector", "metadata.name="+host.Name)
	if err := decodeUnlogged(ctx, request, &list); err != nil {
		return devices.HostPower{}, withRoleAdvice(err, HostsManifest)
	}
	if len(list.Items) != 1 || list.Items[0].Metadata.UID != host.UID {
		return devices.HostPower{}, apierrors.NewNotFound(BareMetalHosts.GroupResource(), host.Name)
	}
	return list.Items[0].power(), nil
}

// annotationPatch is a merge patch. A nil value removes its key, and the UID spares a new object of the same name.
type annotationPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// AnnotateHost implements devices.Cluster.
func (c *DeviceCluster) AnnotateHost(
	ctx context.Context, host devices.BareMetalHost, key, value string,
) (devices.HostPower, error) {
	var patch annotationPatch
	patch.Metadata.UID = host.UID
	patch.Metadata.Annotations = map[string]*string{key: nil}
	if value != "" {
		patch.Metadata.Annotations[key] = &value
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return devices.HostPower{}, err
	}
	c.Client.SpendToken()
	request := c.Client.Core.Patch(types.MergePatchType).AbsPath(hostsPath(host.Namespace), host.Name).
		Param("fieldManager", records.FieldManager).Body(body)
	var stored bareMetalHost
	if err := decodeUnlogged(ctx, request, &stored); err != nil {
		return devices.HostPower{}, withRoleAdvice(err, HostsManifest)
	}
	return stored.power(), nil
}

func (h bareMetalHost) power() devices.HostPower {
	offline := h.Spec.Online != nil && !*h.Spec.Online
	return devices.HostPower{Offline: offline, Annotations: h.Metadata.Annotations}
}

func hostsPath(namespace string) string {
	return fmt.Sprintf("/apis/%s/namespaces/%s/%s", BareMetalHosts.GroupVersion(), namespace, BareMetalHosts.Resource)
}

// decodeUnlogged reads the answer as a stream. At -v=8 client-go logs any other answer, even a Secret.
func decodeUnlogged[T any](ctx context.Context, request *rest.Request, into *T) error {
	body, err := request.MaxRetries(0).SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(into)
}

// withRoleAdvice puts the remedy first, since the API server's words are long, and a message may be cut.
func withRoleAdvice(err error, manifest string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("apply %s in that namespace: %w", manifest, err)
	}
	return err
}
