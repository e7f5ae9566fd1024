# Machines that are taken away without notice, and never come back.
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: spot
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/pool: spot
  podEvictionTimeout: 5s
  # A queue of their own, so that they do not wait behind a lost rack.
  evictionRate: 5
  # Losing many at once is normal, and must not brake their zone.
  excludeDisruption: true
