history:
  binaryData:
    history.json.gz:
      entries:
      - at: "2026-12-30T11:50:45.518Z"
        by: released-leader
        code: leader
      - at: "2026-12-30T11:50:46.564Z"
        code: not_ready
        node: swapped
      - at: "2026-12-30T11:50:46.564Z"
        code: last_heartbeat
        node: swapped
      - at: "2026-12-30T11:50:46.624Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:50:46.883Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:46.883Z"
        code: taint_added
        node: swapped
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:46.883Z"
        code: taint_added
        node: swapped
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:47.284Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:48.843Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:50:49.017Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:49.017Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:49.352Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:50:49.506Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:49.506Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:51.205Z"
        code: unknown
        node: swapped
      - at: "2026-12-30T11:50:51.634Z"
        code: pods_marked
        count: 1
        node: swapped
      - at: "2026-12-30T11:50:51.663Z"
        code: taint_removed
        node: swapped
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:51.663Z"
        code: taint_removed
        node: swapped
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:51.663Z"
        code: taint_added
        node: swapped
        taint: node.kubernetes.io/unreachable:NoSchedule
      - at: "2026-12-30T11:50:51.663Z"
        code: taint_added
        node: swapped
        taint: node.kubernetes.io/unreachable:NoExecute
      - at: "2026-12-30T11:50:52.168Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:50:52.693Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:52.693Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:52.961Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:50:53.253Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:53.253Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:54.947Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:50:55.023Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:55.023Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:55.512Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:50:55.718Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:55.718Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:57.984Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:50:58.144Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:58.144Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:50:58.462Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:50:58.559Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:50:58.559Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:51:00.98Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:51:01.068Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:51:01.068Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:51:01.491Z"
        code: not_ready
        node: degraded
      - at: "2026-12-30T11:51:01.744Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:51:01.744Z"
        code: taint_added
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:51:01.965Z"
        code: degraded
        detail: Node was late or not Ready in 5 episodes, for 12s of the last 2m0s
          (10%).
        node: degraded
      - at: "2026-12-30T11:51:02.155Z"
        code: taint_added
        node: degraded
        taint: node-lifecycle-manager.io/degraded:NoSchedule
      - at: "2026-12-30T11:51:02.323Z"
        code: recovered
        node: degraded
      - at: "2026-12-30T11:51:02.396Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoSchedule
      - at: "2026-12-30T11:51:02.396Z"
        code: taint_removed
        node: degraded
        taint: node.kubernetes.io/not-ready:NoExecute
      - at: "2026-12-30T11:51:04.6Z"
        by: on-call
        code: paused
        detail: upgrade
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:04.6Z"
        by: on-call
        cause: pause
        code: held
        detail: 'paused: upgrade'
        node: swapped
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:05.704Z"
        code: last_heartbeat
        node: held
      - at: "2026-12-30T11:51:05.735Z"
        by: on-call
        cause: pause
        code: held
        detail: 'paused: upgrade'
        node: drained
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:05.879Z"
        code: last_heartbeat
        node: lost-0
      - at: "2026-12-30T11:51:05.958Z"
        code: last_heartbeat
        node: lost-1
      - at: "2026-12-30T11:51:07.964Z"
        cause: mass_silence
        code: hold_began
      - at: "2026-12-30T11:51:09.908Z"
        code: unknown
        node: held
      - at: "2026-12-30T11:51:09.908Z"
        by: on-call
        cause: pause
        code: held
        detail: 'paused: upgrade'
        node: held
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:10.061Z"
        code: taint_added
        node: held
        taint: node.kubernetes.io/unreachable:NoSchedule
      - at: "2026-12-30T11:51:10.18Z"
        code: unknown
        node: lost-0
      - at: "2026-12-30T11:51:10.18Z"
        by: on-call
        cause: pause
        code: held
        detail: 'paused: upgrade'
        node: lost-0
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:10.181Z"
        code: unknown
        node: lost-1
      - at: "2026-12-30T11:51:10.181Z"
        by: on-call
        cause: pause
        code: held
        detail: 'paused: upgrade'
        node: lost-1
        until: "2026-12-30T12:51:05Z"
      - at: "2026-12-30T11:51:10.335Z"
        code: taint_added
        node: lost-0
        taint: node.kubernetes.io/unreachable:NoSchedule
      - at: "2026-12-30T11:51:10.357Z"
        code: taint_added
        node: lost-1
        taint: node.kubernetes.io/unreachable:NoSchedule
  data:
    version: "1"
lease:
  acquireTime: "2026-12-30T11:50:45.152568Z"
  holderIdentity: released-leader
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: "2026-12-30T11:51:11.947719Z"
nodes:
  degraded:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:51:01Z"
      lastTransitionTime: "2026-12-30T11:51:01Z"
      message: Node was late or not Ready in 5 episodes, for 12s of the last 2m0s
        (10%).
      reason: RepeatedEpisodes
      status: "True"
      type: HeartbeatDegraded
    - lastHeartbeatTime: "2026-12-30T11:51:02Z"
      lastTransitionTime: "2026-12-30T11:51:02Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: degraded
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node-lifecycle-manager.io/degraded
      timeAdded: "2026-12-30T11:51:01Z"
  drained:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:41Z"
      lastTransitionTime: "2026-12-30T11:50:41Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: drained
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: b
    taints:
    - effect: NoExecute
      key: example.com/maintenance
      value: planned
  held:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:40Z"
      lastTransitionTime: "2026-12-30T11:51:09Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: held
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:51:09Z"
  lost-0:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:40Z"
      lastTransitionTime: "2026-12-30T11:51:10Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: lost-0
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: b
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:51:10Z"
  lost-1:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:41Z"
      lastTransitionTime: "2026-12-30T11:51:10Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: lost-1
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: b
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:51:10Z"
  swapped:
    annotations:
      node-lifecycle-manager.io/taint-swapped-at: "2026-12-30T11:50:51Z"
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:46Z"
      lastTransitionTime: "2026-12-30T11:50:50Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: swapped
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:50:51Z"
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:50:46Z"
pause:
  data:
    by: on-call
    reason: upgrade
    until: "2026-12-30T12:51:05Z"
    version: "1"
status:
  binaryData:
    status.json.gz:
      heartbeats:
      - gaps:
        - count: 1
          seconds: 0.2
        - count: 6
          seconds: 0.5
        - count: 2
          seconds: 0.6
        - count: 2
          seconds: 0.7
        - count: 3
          seconds: 0.8
        - count: 14
          seconds: 0.9
        - count: 30
          seconds: 1
        - count: 34
          seconds: 1.1
        - count: 15
          seconds: 1.2
        - count: 1
          seconds: 1.3
        - count: 1
          seconds: 1.4
        - count: 1
          seconds: 1.6
        - count: 3
          seconds: 1.7
        gracePeriod: 4s
        nodes: 6
        since: "2026-12-30T11:50:45.261081542Z"
        slowest:
        - node: drained
          seconds: 1.1
        - node: held
          seconds: 1.1
        - node: lost-1
          seconds: 1.1
        - node: degraded
          seconds: 1
        - node: lost-0
          seconds: 1
        worst:
        - at: "2026-12-30T11:50:50.984528171Z"
          node: degraded
          seconds: 1.7
        - at: "2026-12-30T11:50:50.816866485Z"
          node: held
          seconds: 1.7
        - at: "2026-12-30T11:50:50.932167426Z"
          node: lost-0
          seconds: 1.7
        - at: "2026-12-30T11:50:51.043871105Z"
          node: lost-1
          seconds: 1.6
        - at: "2026-12-30T11:50:53.446312358Z"
          node: drained
          seconds: 1.4
      holds:
      - by: on-call
        cause: pause
        detail: 'paused: upgrade'
        until: "2026-12-30T12:51:05Z"
      - cause: mass_silence
        detail: 'mass silence: at least 50% of all nodes are late or silent, which
          points to the network or the control plane'
        since: "2026-12-30T11:51:07.96480903Z"
        until: "2026-12-30T12:01:07.96480903Z"
      leader: released-leader
      nodes:
      - degraded: true
        name: degraded
        next: count as recovered, unless it has another episode
        nextAt: "2026-12-30T11:52:02Z"
        ready: "True"
        saw: 'degraded: late or not Ready in 6 episodes, for 13s of the last 2m0s
          (11%)'
        signs:
        - degraded
        step: recover
        zone: region/a
      - clocks:
        - since: "2026-12-30T11:51:05.63091161Z"
          taint:
            effect: NoExecute
            key: example.com/maintenance
            value: planned
        held:
          by: on-call
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-30T12:51:05Z"
        name: drained
        next: evict the first of 1 pod
        nextAt: "2026-12-30T11:51:06Z"
        ready: "True"
        saw: has taint example.com/maintenance=planned:NoExecute
        signs:
        - foreign_taint
        step: evict
        zone: region/b
      - held:
          by: on-call
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-30T12:51:05Z"
        name: held
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:51:06Z"
        step: add_taint
        zone: region/a
      - held:
          by: on-call
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-30T12:51:05Z"
        name: lost-0
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:51:06Z"
        step: add_taint
        zone: region/b
      - held:
          by: on-call
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-30T12:51:05Z"
        name: lost-1
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:51:06Z"
        step: add_taint
        zone: region/b
      - clocks:
        - since: "2026-12-30T11:50:46.883929323Z"
          swapped: "2026-12-30T11:50:51.663979308Z"
          taint:
            effect: NoExecute
            key: node.kubernetes.io/unreachable
            timeAdded: "2026-12-30T11:50:46Z"
        held:
          by: on-call
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-30T12:51:05Z"
        name: swapped
        next: evict the first of 1 pod
        nextAt: "2026-12-30T12:50:52Z"
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:50:47Z"
        step: evict
        zone: region/a
      readsScopedPauses: true
      settings:
        degradedNodeAction: taint
        degradedNodeWindow: 2m0s
        disruptionBudgetWait: 1m0s
        kubeApiBurst: 300
        kubeApiQps: 200
        largeClusterSizeThreshold: 50
        massSilenceHold: 10m0s
        massSilenceThreshold: 0.5
        nodeEvictionRate: 10
        nodeMonitorGracePeriod: 4s
        nodeMonitorPeriod: 500ms
        nodeStartupGracePeriod: 1m0s
        podEvictionTimeout: 5m0s
        secondaryNodeEvictionRate: 0.01
        taintEviction: true
        unhealthyZoneThreshold: 0.55
      updated: "2026-12-30T11:51:10.417173547Z"
      version: devel
      zones:
      - name: region/a
        nodes: 3
        rate: 10
        state: Normal
        unhealthy: 2
      - name: region/b
        nodes: 3
        rate: 10
        state: Normal
        unhealthy: 2
  data:
    version: "1"
