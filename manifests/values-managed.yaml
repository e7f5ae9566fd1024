# For a cluster whose control plane is not yours, such as EKS, GKE or AKS: an ordinary Deployment on the workers,
# beside the built-in controller. docs/managed-clusters.md says what works there.
builtInController: "on"
hostNetwork: false
apiServer: ""
nodeSelector:
  kubernetes.io/os: linux
replicas: 2
priorityClassName: system-cluster-critical
