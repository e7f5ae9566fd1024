# For `promtool test rules`. It reads ALERTS, so that the alerts' wording is not repeated here.
rule_files: [../manifests/alerts.yaml]
evaluation_interval: 1m
tests:
- name: a healthy pair raises nothing, nor do a failover, a short blindness and one dead node
  interval: 1m
  input_series:
  - {series: 'up{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 1x9 0x20}
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="b"}', values: 0x10 1x19}
  - {series: 'node_lifecycle_manager_blind{job="node-lifecycle-manager",instance="a"}', values: 0x9 1 0x19}
  - {series: 'node_lifecycle_manager_blind_seconds_total{job="node-lifecycle-manager",instance="a"}', values: 0x9 60x20}
  - {series: 'node_lifecycle_manager_failed_writes_total{job="node-lifecycle-manager",instance="a",action="taint"}', values: 0x4 3x25}
  - {series: 'node_lifecycle_manager_hold_active{job="node-lifecycle-manager",instance="a",hold="pause"}', values: 0x14 1x15}
  - {series: 'node_collector_zone_health{job="node-lifecycle-manager",instance="b",zone="z"}', values: 0x30}
  - {series: 'node_collector_unhealthy_nodes_in_zone{job="node-lifecycle-manager",instance="b",zone="z"}', values: 1x30}
  promql_expr_test:
  - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
    eval_time: 30m
    exp_samples: []
- name: standbys alone are no leader
  interval: 1m
  input_series:
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 0x5}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 3m
    exp_samples: [{labels: '{alertname="NodeLifecycleManagerNoLeader"}', value: 1}]
- name: each lasting trouble raises its alert
  interval: 1m
  input_series:
  - {series: 'up{job="node-lifecycle-manager",instance="b"}', values: 0x30}
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_blind{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_blind_seconds_total{job="node-lifecycle-manager",instance="flapping"}', values: 0+40x30}
  - {series: 'node_lifecycle_manager_watch_stale{job="node-lifecycle-manager",instance="a",resource="leases"}', values: 1x30}
  - {series: 'node_lifecycle_manager_failed_writes_total{job="node-lifecycle-manager",instance="a",action="taint"}', values: 0+6x30}
  - {series: 'node_lifecycle_manager_hold_active{job="node-lifecycle-manager",instance="a",hold="pause"}', values: 1x30}
  - {series: 'node_lifecycle_manager_degraded_nodes{job="node-lifecycle-manager",instance="a"}', values: 2x30}
  - {series: 'node_lifecycle_manager_out_of_service_ready_nodes{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_stuck_terminating_pods{job="node-lifecycle-manager",instance="a"}', values: 3x30}
  - {series: 'node_collector_zone_health{job="node-lifecycle-manager",instance="a",zone="z"}', values: 40x30}
  - {series: 'node_collector_unhealthy_nodes_in_zone{job="node-lifecycle-manager",instance="a",zone="z"}', values: 6x30}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="NodeLifecycleManagerReplicaDown"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerBlind"}', value: 2}
    - {labels: '{alertname="NodeLifecycleManagerWatchStale"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerWritesFailing"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerEvictionsHeld"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerZoneUnhealthy"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerDegradedNodes"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerNodeLeftOutOfService"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerPodsStuckTerminating"}', value: 1}
- name: trouble with policies, and a scoped pause once it is long
  interval: 1m
  input_series:
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 1x260}
  - {series: 'node_lifecycle_manager_policies_unreadable{job="node-lifecycle-manager",instance="a"}', values: 1x30 0x230}
  - {series: 'node_lifecycle_manager_policy_unworkable{job="node-lifecycle-manager",instance="a",policy="edge"}', values: 1x30 0x230}
  - {series: 'node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",instance="a",cause="max_affected"}', values: 4x30 0x230}
  - {series: 'node_lifecycle_manager_paused_nodes{job="node-lifecycle-manager",instance="a"}', values: 8x260}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="NodeLifecycleManagerPoliciesUnreadable"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerPolicyUnworkable"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerMaxAffected"}', value: 1}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 250m
    exp_samples: [{labels: '{alertname="NodeLifecycleManagerLongScopedPause"}', value: 1}]
- name: nodes that an invalid policy holds are critical within minutes
  interval: 1m
  input_series:
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 1x5}
  - {series: 'node_lifecycle_manager_held_nodes{job="node-lifecycle-manager",instance="a",cause="policy_invalid"}', values: 0 1x4}
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 2m
    exp_samples: [{labels: '{alertname="NodeLifecycleManagerHeldByInvalidPolicy",severity="critical"}', value: 1}]
- name: trouble with fencing names the node
  interval: 1m
  input_series:
  - {series: 'node_lifecycle_manager_leading{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",instance="a",node="w1",flaw="miswired"}', values: 1x30}
  - {series: 'node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",instance="a",node="w2",flaw="untrusted"}', values: 1x30}
  - {series: 'node_lifecycle_manager_fence_device_flaw{job="node-lifecycle-manager",instance="a",node="w3",flaw="bad_entry"}', values: 1x30}
  - {series: 'node_lifecycle_manager_watchdog_flaw{job="node-lifecycle-manager",instance="a",node="e1",flaw="undrilled"}', values: 1x30}
  - {series: 'node_lifecycle_manager_fence_devices_unusable{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_released_nodes{job="node-lifecycle-manager",instance="a"}', values: 1x30}
  - {series: 'node_lifecycle_manager_node_repair{job="node-lifecycle-manager",instance="a",node="w4",stage="Failed"}', values: 1x30}
  - {series: 'node_lifecycle_manager_node_repair{job="node-lifecycle-manager",instance="a",node="w5",stage="Draining"}', values: 1x30}
  promql_expr_test:
  - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
    eval_time: 25m
    exp_samples:
    - {labels: '{alertname="NodeLifecycleManagerFenceDeviceMiswired",node="w1"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerFenceDeviceUnusable",node="w2"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerFenceDeviceUnusable",node="w3"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerWatchdogUnusable",node="e1"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerDeviceFileBad"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerNodeFenced"}', value: 1}
    - {labels: '{alertname="NodeLifecycleManagerRepairFailed",node="w4"}', value: 1}
