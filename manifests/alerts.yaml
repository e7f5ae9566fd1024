# Prometheus rules. They expect every replica to be scraped as job "node-lifecycle-manager".
groups:
- name: node-lifecycle-manager
  rules:
  - alert: NodeLifecycleManagerNoLeader
    expr: absent(node_lifecycle_manager_leading{job="node-lifecycle-manager"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No node-lifecycle-manager is leading.
      description: Dead nodes go unnoticed and new nodes stay unschedulable. `node-lifecycle-manager status` names the last leader. As root on a control-plane node, read the manager's log and run `node-lifecycle-manager check` with the manager's own kubeconfig and flags.
  - alert: NodeLifecycleManagerReplicaDown
    expr: up{job="node-lifecycle-manager"} == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A node-lifecycle-manager replica cannot be scraped.
      description: "{{ $labels.instance }} may not be there to take over."
  - alert: NodeLifecycleManagerBlind
    expr: rate(node_lifecycle_manager_blind_seconds_total{job="node-lifecycle-manager"}[5m]) > 0.5 or node_lifecycle_manager_blind{job="node-lifecycle-manager"} == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: node-lifecycle-manager cannot see heartbeats.
      description: "{{ $labels.instance }} marks no node while the API server does not answer it or takes no writes."
  - alert: NodeLifecycleManagerWatchStale
    expr: node_lifecycle_manager_watch_stale{job="node-lifecycle-manager"} == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A watch of node-lifecycle-manager delivers nothing.
      description: "{{ $labels.instance }} has to list {{ $labels.resource }} instead. Look at what stands between it and the API server."
  - alert: NodeLifecycleManagerWritesFailing
    expr: rate(node_lifecycle_manager_failed_writes_total{job="node-lifecycle-manager"}[5m]) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The API server keeps refusing writes of node-lifecycle-manager.
      description: "Action {{ $labels.action }} fails. The log names the object and the error; suspect RBAC or a webhook."
  - alert: NodeLifecycleManagerEvictionsHeld
    expr: node_lifecycle_manager_hold_active{job="node-lifecycle-manager"} == 1 and on (job, instance) node_lifecycle_manager_leading == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Evictions are on hold.
      description: "`node-lifecycle-manager status` says why ({{ $labels.hold }})."
  - alert: NodeLifecycleManagerZoneUnhealthy
    expr: node_collector_zone_health{job="node-lifecycle-manager"} <= 45 and node_collector_unhealthy_nodes_in_zone >= 3
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Most nodes of a zone are not Ready.
      description: Evictions there may be slowed or stopped. Run `node-lifecycle-manager status`.
  - alert: NodeLifecycleManagerDegradedNodes
    expr: max by (job) (node_lifecycle_manager_degraded_nodes{job="node-lifecycle-manager"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Nodes keep missing heartbeats.
      description: "{{ $value }} nodes are degraded. `node-lifecycle-manager status` names them."
  - alert: NodeLifecycleManagerNodeLeftOutOfService
    expr: max by (job) (node_lifecycle_manager_out_of_service_ready_nodes{job="node-lifecycle-manager"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Nodes are Ready again, but still tainted out-of-service.
      description: "{{ $value }} nodes take no pods until somebody removes the taint. `node-lifecycle-manager status` names them."
  - alert: NodeLifecycleManagerPodsStuckTerminating
    expr: max by (job) (node_lifecycle_manager_stuck_terminating_pods{job="node-lifecycle-manager"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Deleted pods are stuck on silent nodes.
      description: "{{ $value }} pods keep their names and volumes. `node-lifecycle-manager status` names the nodes. Once a machine is surely off, run `node-lifecycle-manager fence NODE --confirmed-off`."
  - alert: NodeLifecycleManagerPoliciesUnreadable
    expr: node_lifecycle_manager_policies_unreadable{job="node-lifecycle-manager"} == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: node-lifecycle-manager cannot read the policies.
      description: "{{ $labels.instance }} keeps the last ones that it read, and without any it marks and evicts no pod. Apply manifests/rbac.yaml."
  - alert: NodeLifecycleManagerPolicyUnworkable
    expr: node_lifecycle_manager_policy_unworkable{job="node-lifecycle-manager"} == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A policy cannot work as written.
      description: "`kubectl describe nodelifecyclepolicy {{ $labels.policy }}` says why. If it is invalid, no pod on its nodes is marked or evicted."
  - alert: NodeLifecycleManagerHeldByInvalidPolicy
    expr: node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",cause="policy_invalid"} > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: An invalid policy keeps pods on nodes that are in trouble.
      description: "On {{ $value }} nodes no pod is marked or evicted. `node-lifecycle-manager status` names the policy and its mistake. Correct or delete it."
  - alert: NodeLifecycleManagerMaxAffected
    expr: node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",cause="max_affected"} > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: More nodes are in trouble than maxAffected allows us to act on.
      description: "{{ $value }} nodes wait. If a condition rule applies to them, suspect the detector. `node-lifecycle-manager status` names them."
  - alert: NodeLifecycleManagerLongScopedPause
    expr: max by (job) (node_lifecycle_manager_paused_nodes{job="node-lifecycle-manager"}) > 0
    for: 4h
    labels: {severity: warning}
    annotations:
      summary: Some nodes have been paused for hours.
      description: "{{ $value }} nodes would keep their pods if they died. `node-lifecycle-manager status` lists the pauses."
  - alert: NodeLifecycleManagerFenceDeviceMiswired
    expr: node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",flaw="miswired"} == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: A fence device does not belong to its node.
      description: "{{ $labels.node }} has no fencing until its entry or its cabling is mended. Run `node-lifecycle-manager status {{ $labels.node }}`."
  - alert: NodeLifecycleManagerFenceDeviceUnusable
    expr: node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",flaw!="miswired"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A node could not be fenced if it died.
      description: "The fence devices of {{ $labels.node }} cannot be used ({{ $labels.flaw }}). Run `node-lifecycle-manager status {{ $labels.node }}`."
  - alert: NodeLifecycleManagerWatchdogUnusable
    expr: node_lifecycle_manager_watchdog_flaw{job="node-lifecycle-manager"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A node's watchdog cannot be armed.
      description: "The watchdog of {{ $labels.node }} gives no failover ({{ $labels.flaw }}). Run `node-lifecycle-manager status {{ $labels.node }}`."
  - alert: NodeLifecycleManagerDeviceFileBad
    expr: node_lifecycle_manager_fence_devices_unusable{job="node-lifecycle-manager"} == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The file of fence devices is bad, or its BareMetalHosts cannot be listed.
      description: "{{ $labels.instance }} keeps the last good one if it has read one, and asks no device after a restart. Its log names the mistake."
  - alert: NodeLifecycleManagerNodeFenced
    expr: max by (job) (node_lifecycle_manager_released_nodes{job="node-lifecycle-manager"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Fenced nodes have not come back.
      description: "{{ $value }} nodes are out of service. `node-lifecycle-manager status` says what each waits for."
  - alert: NodeLifecycleManagerRepairFailed
    expr: node_lifecycle_manager_node_repair{job="node-lifecycle-manager",stage="Failed"} == 1
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A repair has given up.
      description: "{{ $labels.node }} stays out of service. `node-lifecycle-manager status {{ $labels.node }}` says why. Once it is mended, run `node-lifecycle-manager repair {{ $labels.node }} --reset`."
