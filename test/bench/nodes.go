package main

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	zoneCount     = 3
	podsPerNode   = 30
	imagesPerNode = 50

	poolLabel = "example.com/pool"
	appLabel  = "app.kubernetes.io/name"
)

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }
func zoneName(i int) string { return fmt.Sprintf("region-1%c", 'a'+i%zoneCount) }

// digest makes up a hash that is the same in every run.
func digest(format string, args ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, format, args...)))
}

// clusterObjects yields a healthy cluster as the API server would have stored it.
func clusterObjects(spec clusterSpec, created metav1.Time) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for i := range spec.nodes {
			node := newNode(i, created)
			objects := []runtime.Object{node, newLease(node, renewalsPerLease*spec.renewInterval)}
			for slot := range spec.podsPerNode {
				objects = append(objects, newPod(i, slot, created))
			}
			for _, object := range objects {
				if !yield(object) {
					return
				}
			}
		}
	}
}

func nodeIP(i int) string { return fmt.Sprintf("127.1.%d.%d", i/250, i%250+1) }

// newNode returns a healthy node that is as large as a real one.
func newNode(i int, created metav1.Time) *corev1.Node {
	name := nodeName(i)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("16"),
		corev1.ResourceMemory:           resource.MustParse("64Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("200Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			UID:               uuid.NewUUID(),
			CreationTimestamp: created,
			Labels: map[string]string{
				corev1.LabelHostname:           name,
				corev1.LabelInstanceTypeStable: "standard-16",
				poolLabel:                      strconv.Itoa(i % policyCount),
				corev1.LabelTopologyRegion:     "region-1",
				corev1.LabelTopologyZone:       zoneName(i),
				corev1.LabelOSStable:           "linux",
				"beta.kubernetes.io/os":        "linux",
				corev1.LabelArchStable:         "amd64",
				"beta.kubernetes.io/arch":      "amd64",
			},
			Annotations: map[string]string{
				"node.alpha.kubernetes.io/ttl":                           "0",
				"volumes.kubernetes.io/controller-managed-attach-detach": "true",
			},
		},
		Spec: corev1.NodeSpec{ProviderID: "example://" + zoneName(i) + "/" + name},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  healthyConditions(created),
			Images:      pulledImages(i),
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: nodeIP(i)},
				{Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10250}},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID:               digest("machine %d", i)[:32],
				SystemUUID:              string(uuid.NewUUID()),
				BootID:                  string(uuid.NewUUID()),
				KernelVersion:           "6.12.0",
				OSImage:                 "Debian GNU/Linux 13",
				ContainerRuntimeVersion: "containerd://2.1.0",
				KubeletVersion:          "v1.37.2",
				OperatingSystem:         "linux",
				Architecture:            "amd64",
			},
		},
	}
}

func healthyConditions(since metav1.Time) []corev1.NodeCondition {
	conditions := []corev1.NodeCondition{
		{
			Type:    corev1.NodeMemoryPressure,
			Status:  corev1.ConditionFalse,
			Reason:  "KubeletHasSufficientMemory",
			Message: "enough memory",
		},
		{
			Type:    corev1.NodeDiskPressure,
			Status:  corev1.ConditionFalse,
			Reason:  "KubeletHasNoDiskPressure",
			Message: "enough disk space",
		},
		{
			Type:    corev1.NodePIDPressure,
			Status:  corev1.ConditionFalse,
			Reason:  "KubeletHasSufficientPID",
			Message: "enough process IDs",
		},
		{
			Type:    corev1.NodeReady,
			Status:  corev1.ConditionTrue,
			Reason:  "KubeletReady",
			Message: "the kubelet is ready",
		},
	}
	for i := range conditions {
		conditions[i].LastHeartbeatTime = since
		conditions[i].LastTransitionTime = since
	}
	return conditions
}

// pulledImages returns the images that a node lists, which are most of a Node's size.
func pulledImages(node int) []corev1.ContainerImage {
	var images []corev1.ContainerImage
	for n := range imagesPerNode {
		repository := fmt.Sprintf("registry.example.com/platform/service-%d", (node+n)%500)
		images = append(images, corev1.ContainerImage{
			Names:     []string{repository + "@sha256:" + digest("%s", repository), repository + ":v1.8.3"},
			SizeBytes: int64(n+1) * 8 * mebibyte,
		})
	}
	return images
}

func newLease(node *corev1.Node, duration time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         corev1.NamespaceNodeLease,
			Name:              node.Name,
			UID:               uuid.NewUUID(),
			CreationTimestamp: node.CreationTimestamp,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1",
				Kind:       "Node",
				Name:       node.Name,
				UID:        node.UID,
			}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &node.Name,
			LeaseDurationSeconds: new(int32(duration.Seconds())),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
}
