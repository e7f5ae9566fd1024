# Merge this into your ClusterConfiguration. Don't upload it as it is: that would reset the rest.
# `kubeadm upgrade` rewrites kube-controller-manager's manifest, so an edit there does not last.
#
# Keep the leading "*": "-nodelifecycle" alone turns off every controller.
# Before Kubernetes 1.29, leave out ",-taint-eviction-controller": the name is fatal there.
# From 1.29 to 1.32 it is required: without it, pods are deleted from nodes that have recovered.
# Before 1.31 (kubeadm.k8s.io/v1beta3), extraArgs is a map: `controllers: "*,bootstrapsigner,..."`.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controllerManager:
  extraArgs:
  - name: controllers
    value: "*,bootstrapsigner,tokencleaner,-nodelifecycle,-taint-eviction-controller"
