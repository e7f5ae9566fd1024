# Nodes that send heartbeats although they are of no use. Name the conditions that your detectors post.
apiVersion: node-lifecycle-manager.io/v1alpha1
kind: NodeLifecyclePolicy
metadata:
  name: gpu
spec:
  nodeSelector:
    matchLabels:
      node-restriction.kubernetes.io/pool: gpu
  # Training jobs are dear to restart: wait while the kubelet can still be reached.
  kubeletAnswersHold: 30m
  maxAffected: 10%
  conditions:
  - {type: GPUUnhealthy, status: "True", for: 1m, action: NoSchedule}
  - {type: GPUUnhealthy, status: "True", for: 10m, action: Repair}
  - {type: KernelDeadlock, status: "True", for: 5m, action: Repair}
  # A reboot needs the node's fence devices. Without any, the node is drained, and then waits for a person.
  repair:
    drainTimeout: 6h
    steps:
    - {action: Reboot, timeout: 15m}
    - {action: Reboot, timeout: 15m}
