# Written by `make generate` from the chart. Do not edit.
---
# Source: node-lifecycle-manager/templates/monitoring.yaml
# A PodMonitor can only send a token that is in a Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-lifecycle-manager-metrics
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
---
# Source: node-lifecycle-manager/templates/monitoring.yaml
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: node-lifecycle-manager-metrics
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
  annotations:
    kubernetes.io/service-account.name: node-lifecycle-manager-metrics
---
# Source: node-lifecycle-manager/templates/monitoring.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-lifecycle-manager:metrics
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:monitoring"}
subjects:
- {kind: ServiceAccount, name: node-lifecycle-manager-metrics, namespace: kube-system}
---
# Source: node-lifecycle-manager/templates/monitoring.yaml
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-lifecycle-manager
  podMetricsEndpoints:
  - port: https
    scheme: https
    # The manager's certificate is self-signed.
    tlsConfig: {insecureSkipVerify: true}
    authorization:
      credentials: {name: node-lifecycle-manager-metrics, key: token}
    # The job that the alerts expect.
    relabelings:
    - {action: replace, targetLabel: job, replacement: node-lifecycle-manager}
---
# Source: node-lifecycle-manager/templates/monitoring.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: node-lifecycle-manager
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-lifecycle-manager
spec:
  groups:
  - name: node-lifecycle-manager
    rules:
    - alert: NodeLifecycleManagerNoLeader
      annotations:
        description: Dead nodes go unnoticed and new nodes stay unschedulable. `node-lifecycle-manager
          status` names the last leader. As root on a control-plane node, read the manager's
          log and run `node-lifecycle-manager check` with the manager's own kubeconfig
          and flags.
        summary: No node-lifecycle-manager is leading.
      expr: absent(node_lifecycle_manager_leading{job="node-lifecycle-manager"} == 1)
      for: 2m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerReplicaDown
      annotations:
        description: '{{ $labels.instance }} may not be there to take over.'
        summary: A node-lifecycle-manager replica cannot be scraped.
      expr: up{job="node-lifecycle-manager"} == 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerBlind
      annotations:
        description: '{{ $labels.instance }} marks no node while the API server does
          not answer it or takes no writes.'
        summary: node-lifecycle-manager cannot see heartbeats.
      expr: rate(node_lifecycle_manager_blind_seconds_total{job="node-lifecycle-manager"}[5m])
        > 0.5 or node_lifecycle_manager_blind{job="node-lifecycle-manager"} == 1
      for: 5m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerWatchStale
      annotations:
        description: '{{ $labels.instance }} has to list {{ $labels.resource }} instead.
          Look at what stands between it and the API server.'
        summary: A watch of node-lifecycle-manager delivers nothing.
      expr: node_lifecycle_manager_watch_stale{job="node-lifecycle-manager"} == 1
      for: 10m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerWritesFailing
      annotations:
        description: Action {{ $labels.action }} fails. The log names the object and
          the error; suspect RBAC or a webhook.
        summary: The API server keeps refusing writes of node-lifecycle-manager.
      expr: rate(node_lifecycle_manager_failed_writes_total{job="node-lifecycle-manager"}[5m])
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerEvictionsHeld
      annotations:
        description: '`node-lifecycle-manager status` says why ({{ $labels.hold }}).'
        summary: Evictions are on hold.
      expr: node_lifecycle_manager_hold_active{job="node-lifecycle-manager"} == 1 and
        on (job, instance) node_lifecycle_manager_leading == 1
      for: 5m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerZoneUnhealthy
      annotations:
        description: Evictions there may be slowed or stopped. Run `node-lifecycle-manager
          status`.
        summary: Most nodes of a zone are not Ready.
      expr: node_collector_zone_health{job="node-lifecycle-manager"} <= 45 and node_collector_unhealthy_nodes_in_zone
        >= 3
      for: 5m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerDegradedNodes
      annotations:
        description: '{{ $value }} nodes are degraded. `node-lifecycle-manager status`
          names them.'
        summary: Nodes keep missing heartbeats.
      expr: max by (job) (node_lifecycle_manager_degraded_nodes{job="node-lifecycle-manager"})
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerNodeLeftOutOfService
      annotations:
        description: '{{ $value }} nodes take no pods until somebody removes the taint.
          `node-lifecycle-manager status` names them.'
        summary: Nodes are Ready again, but still tainted out-of-service.
      expr: max by (job) (node_lifecycle_manager_out_of_service_ready_nodes{job="node-lifecycle-manager"})
        > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerPodsStuckTerminating
      annotations:
        description: '{{ $value }} pods keep their names and volumes. `node-lifecycle-manager
          status` names the nodes. Once a machine is surely off, run `node-lifecycle-manager
          fence NODE --confirmed-off`.'
        summary: Deleted pods are stuck on silent nodes.
      expr: max by (job) (node_lifecycle_manager_stuck_terminating_pods{job="node-lifecycle-manager"})
        > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerPoliciesUnreadable
      annotations:
        description: '{{ $labels.instance }} keeps the last ones that it read, and without
          any it marks and evicts no pod. Apply manifests/rbac.yaml.'
        summary: node-lifecycle-manager cannot read the policies.
      expr: node_lifecycle_manager_policies_unreadable{job="node-lifecycle-manager"}
        == 1
      for: 2m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerPolicyUnworkable
      annotations:
        description: '`kubectl describe nodelifecyclepolicy {{ $labels.policy }}` says
          why. If it is invalid, no pod on its nodes is marked or evicted.'
        summary: A policy cannot work as written.
      expr: node_lifecycle_manager_policy_unworkable{job="node-lifecycle-manager"} ==
        1
      for: 10m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerHeldByInvalidPolicy
      annotations:
        description: On {{ $value }} nodes no pod is marked or evicted. `node-lifecycle-manager
          status` names the policy and its mistake. Correct or delete it.
        summary: An invalid policy keeps pods on nodes that are in trouble.
      expr: node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",cause="policy_invalid"}
        > 0
      for: 1m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerMaxAffected
      annotations:
        description: '{{ $value }} nodes wait. If a condition rule applies to them,
          suspect the detector. `node-lifecycle-manager status` names them.'
        summary: More nodes are in trouble than maxAffected allows us to act on.
      expr: node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",cause="max_affected"}
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerLongScopedPause
      annotations:
        description: '{{ $value }} nodes would keep their pods if they died. `node-lifecycle-manager
          status` lists the pauses.'
        summary: Some nodes have been paused for hours.
      expr: max by (job) (node_lifecycle_manager_paused_nodes{job="node-lifecycle-manager"})
        > 0
      for: 4h
      labels:
        severity: warning
    - alert: NodeLifecycleManagerFenceDeviceMiswired
      annotations:
        description: '{{ $labels.node }} has no fencing until its entry or its cabling
          is mended. Run `node-lifecycle-manager status {{ $labels.node }}`.'
        summary: A fence device does not belong to its node.
      expr: node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",flaw="miswired"}
        == 1
      for: 1m
      labels:
        severity: critical
    - alert: NodeLifecycleManagerFenceDeviceUnusable
      annotations:
        description: The fence devices of {{ $labels.node }} cannot be used ({{ $labels.flaw
          }}). Run `node-lifecycle-manager status {{ $labels.node }}`.
        summary: A node could not be fenced if it died.
      expr: node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",flaw!="miswired"}
        == 1
      for: 15m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerWatchdogUnusable
      annotations:
        description: The watchdog of {{ $labels.node }} gives no failover ({{ $labels.flaw
          }}). Run `node-lifecycle-manager status {{ $labels.node }}`.
        summary: A node's watchdog cannot be armed.
      expr: node_lifecycle_manager_watchdog_flaw{job="node-lifecycle-manager"} == 1
      for: 15m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerDeviceFileBad
      annotations:
        description: '{{ $labels.instance }} keeps the last good one if it has read
          one, and asks no device after a restart. Its log names the mistake.'
        summary: The file of fence devices is bad, or its BareMetalHosts cannot be listed.
      expr: node_lifecycle_manager_fence_devices_unusable{job="node-lifecycle-manager"}
        == 1
      for: 5m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerNodeFenced
      annotations:
        description: '{{ $value }} nodes are out of service. `node-lifecycle-manager
          status` says what each waits for.'
        summary: Fenced nodes have not come back.
      expr: max by (job) (node_lifecycle_manager_released_nodes{job="node-lifecycle-manager"})
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: NodeLifecycleManagerRepairFailed
      annotations:
        description: '{{ $labels.node }} stays out of service. `node-lifecycle-manager
          status {{ $labels.node }}` says why. Once it is mended, run `node-lifecycle-manager
          repair {{ $labels.node }} --reset`.'
        summary: A repair has given up.
      expr: node_lifecycle_manager_node_repair{job="node-lifecycle-manager",stage="Failed"}
        == 1
      for: 1m
      labels:
        severity: warning

