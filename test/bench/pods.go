package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
)

// runningPodConditions are all true of a pod that runs.
var runningPodConditions = []corev1.PodConditionType{
	corev1.PodReadyToStartContainers,
	corev1.PodInitialized,
	corev1.PodReady,
	corev1.ContainersReady,
	corev1.PodScheduled,
}

// newPod returns a running Deployment pod. Each Deployment has 50 replicas, on 50 nodes.
func newPod(node, slot int, created metav1.Time) *corev1.Pod {
	app := fmt.Sprintf("service-%d-%d", node/50, slot)
	appHash := digest("%s", app)
	podHash := digest("%s on %d", app, node)
	replicaSet := app + "-" + appHash[:10]
	tokenVolume := "kube-api-access-" + podHash[:5]
	ip := fmt.Sprintf("10.%d.%d.%d", 64+node/256, node%256, slot+2)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         metav1.NamespaceDefault,
			Name:              replicaSet + "-" + podHash[:8],
			GenerateName:      replicaSet + "-",
			UID:               types.UID(podHash[:36]),
			CreationTimestamp: created,
			Generation:        1,
			Labels: map[string]string{
				appLabel:                      app,
				"app.kubernetes.io/version":   "v1.8.3",
				"app.kubernetes.io/component": "backend",
				"pod-template-hash":           appHash[:10],
			},
			Annotations: map[string]string{
				"prometheus.io/scrape": "true",
				"prometheus.io/port":   "9090",
				"checksum/config":      appHash,
			},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion:         "apps/v1",
				Kind:               "ReplicaSet",
				Name:               replicaSet,
				UID:                types.UID(appHash[:36]),
				Controller:         new(true),
				BlockOwnerDeletion: new(true),
			}},
		},
		Spec: corev1.PodSpec{
			NodeName:           nodeName(node),
			ServiceAccountName: "default",
			Priority:           new(int32(0)),
			Containers: []corev1.Container{
				newContainer(app, 8080, tokenVolume),
				newContainer("proxy", 9090, tokenVolume),
			},
			Volumes:     newVolumes(app, tokenVolume),
			Tolerations: objects.TolerateDownNode(300),
		},
		Status: corev1.PodStatus{
			Phase:     corev1.PodRunning,
			QOSClass:  corev1.PodQOSBurstable,
			StartTime: &created,
			HostIP:    nodeIP(node),
			HostIPs:   []corev1.HostIP{{IP: nodeIP(node)}},
			PodIP:     ip,
			PodIPs:    []corev1.PodIP{{IP: ip}},
		},
	}
	for _, kind := range runningPodConditions {
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: created})
	}
	for _, container := range pod.Spec.Containers {
		status := runningStatus(pod.Name, container, created)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	return pod
}

func newContainer(name string, port int32, tokenVolume string) corev1.Container {
	probe := func(path string) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}}
	}
	fromField := func(name, path string) corev1.EnvVar {
		field := &corev1.ObjectFieldSelector{FieldPath: path}
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: field}}
	}
	return corev1.Container{
		Name:  name,
		Image: "registry.example.com/platform/" + name + ":v1.8.3",
		Args:  []string{"--config=/etc/config/config.yaml", fmt.Sprintf("--port=%d", port)},
		Ports: []corev1.ContainerPort{{Name: fmt.Sprintf("http-%d", port), ContainerPort: port}},
		Env: []corev1.EnvVar{
			{Name: "LOG_LEVEL", Value: "info"},
			{Name: "SERVICE_NAME", Value: name},
			{Name: "DATABASE_HOST", Value: "postgres.storage.svc.cluster.local"},
			{Name: "CACHE_HOST", Value: "cache.storage.svc.cluster.local"},
			{Name: "TRACING_ENDPOINT", Value: "collector.tracing.svc.cluster.local:4317"},
			fromField("POD_NAME", "metadata.name"),
			fromField("POD_NAMESPACE", "metadata.namespace"),
			fromField("POD_IP", "status.podIP"),
		},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("100m"),
				corev1.ResourceMemory: resource.MustParse("256Mi"),
			},
			Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
		LivenessProbe:  probe("/livez"),
		ReadinessProbe: probe("/readyz"),
		VolumeMounts: []corev1.VolumeMount{
			{Name: "config", MountPath: "/etc/config", ReadOnly: true},
			{Name: "scratch", MountPath: "/tmp"},
			{Name: tokenVolume, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true},
		},
	}
}

func newVolumes(app, tokenVolume string) []corev1.Volume {
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: app}}
	return []corev1.Volume{
		{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: config}},
		{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: serviceAccountVolume()}},
	}
}

// serviceAccountVolume is the volume that admission gives every pod.
func serviceAccountVolume() *corev1.ProjectedVolumeSource {
	token := &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}
	rootCA := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
	}
	namespace := &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
		{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}},
	}}
	return &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: token},
		{ConfigMap: rootCA},
		{DownwardAPI: namespace},
	}}
}

func runningStatus(pod string, container corev1.Container, started metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name:               container.Name,
		Ready:              true,
		Started:            new(true),
		State:              corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
		Image:              container.Image,
		ImageID:            container.Image + "@sha256:" + digest("%s", container.Image),
		ContainerID:        "containerd://" + digest("%s/%s", pod, container.Name),
		Resources:          &container.Resources,
		AllocatedResources: container.Resources.Requests,
	}
	for _, mount := range container.VolumeMounts {
		status.VolumeMounts = append(status.VolumeMounts,
			corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly})
	}
	return status
}
