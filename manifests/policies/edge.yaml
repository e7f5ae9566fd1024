# Sites that lose their uplink and go on working. Their pods have nowhere else to go.
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: edge
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/pool: edge
  gracePeriod: 5m
  startupGracePeriod: 10m
  podEvictionTimeout: Never
  keepPodsReady: true
  # An offline site must not brake the rest of the cluster, nor count as degraded.
  excludeDisruption: true
  degradedAction: None
