lease:
  acquireTime: "2026-12-25T17:38:48.428975Z"
  holderIdentity: released-leader
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: "2026-12-25T17:39:10.693475Z"
nodes:
  degraded:
    conditions:
    - lastHeartbeatTime: "2026-12-25T17:39:03Z"
      lastTransitionTime: "2026-12-25T17:39:03Z"
      message: Node was late or not Ready in 5 episodes, for 12s of the last 2m0s
        (10%).
      reason: RepeatedEpisodes
      status: "True"
      type: HeartbeatDegraded
    - lastHeartbeatTime: "2026-12-25T17:39:03Z"
      lastTransitionTime: "2026-12-25T17:39:03Z"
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
      timeAdded: "2026-12-25T17:39:03Z"
  drained:
    conditions:
    - lastHeartbeatTime: "2026-12-25T17:38:47Z"
      lastTransitionTime: "2026-12-25T17:38:47Z"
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
    - lastHeartbeatTime: "2026-12-25T17:38:47Z"
      lastTransitionTime: "2026-12-25T17:39:08Z"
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
      timeAdded: "2026-12-25T17:39:08Z"
  lost-0:
    conditions:
    - lastHeartbeatTime: "2026-12-25T17:38:47Z"
      lastTransitionTime: "2026-12-25T17:39:08Z"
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
      timeAdded: "2026-12-25T17:39:08Z"
  lost-1:
    conditions:
    - lastHeartbeatTime: "2026-12-25T17:38:47Z"
      lastTransitionTime: "2026-12-25T17:39:07Z"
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
      timeAdded: "2026-12-25T17:39:08Z"
  swapped:
    annotations:
      node-lifecycle-manager.io/taint-swapped-at: "2026-12-25T17:38:52Z"
    conditions:
    - lastHeartbeatTime: "2026-12-25T17:38:48Z"
      lastTransitionTime: "2026-12-25T17:38:52Z"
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
      timeAdded: "2026-12-25T17:38:52Z"
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-25T17:38:48Z"
pause:
  data:
    reason: upgrade
    until: "2026-12-25T18:39:04Z"
    version: "1"
status:
  binaryData:
    status.json.gz:
      holds:
      - cause: pause
        detail: 'paused: upgrade'
        until: "2026-12-25T18:39:04Z"
      - cause: mass_silence
        detail: 'mass silence: at least 50% of all nodes are late or silent, which
          points to the network or the control plane'
        since: "2026-12-25T17:39:06.172042657Z"
        until: "2026-12-25T17:49:06.172042657Z"
      leader: released-leader
      nodes:
      - degraded: true
        name: degraded
        next: count as recovered, unless it has another episode
        nextAt: "2026-12-25T17:40:03Z"
        ready: "True"
        saw: 'degraded: late or not Ready in 5 episodes, for 12s of the last 2m0s
          (10%)'
        zone: region/a
      - clocks:
        - since: "2026-12-25T17:39:04.785458903Z"
          taint:
            effect: NoExecute
            key: example.com/maintenance
            value: planned
        held:
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-25T18:39:04Z"
        name: drained
        next: evict the first of 1 pod
        nextAt: "2026-12-25T17:39:05Z"
        ready: "True"
        saw: has taint example.com/maintenance=planned:NoExecute
        zone: region/b
      - held:
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-25T18:39:04Z"
        name: held
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        silentSince: "2026-12-25T17:39:04Z"
        zone: region/a
      - held:
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-25T18:39:04Z"
        name: lost-0
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        silentSince: "2026-12-25T17:39:04Z"
        zone: region/b
      - held:
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-25T18:39:04Z"
        name: lost-1
        next: add the NoExecute taint
        ready: Unknown
        saw: silent
        silentSince: "2026-12-25T17:39:04Z"
        zone: region/b
      - clocks:
        - since: "2026-12-25T17:38:48.741497445Z"
          swapped: "2026-12-25T17:38:52.778140549Z"
          taint:
            effect: NoExecute
            key: node.kubernetes.io/unreachable
            timeAdded: "2026-12-25T17:38:48Z"
        held:
          cause: pause
          detail: 'paused: upgrade'
          until: "2026-12-25T18:39:04Z"
        name: swapped
        next: evict the first of 1 pod
        nextAt: "2026-12-25T18:38:53Z"
        ready: Unknown
        saw: silent
        silentSince: "2026-12-25T17:38:49Z"
        zone: region/a
      settings:
        degradedNodeAction: taint
        degradedNodeWindow: 2m0s
        disruptionBudgetWait: 1m0s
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
      updated: "2026-12-25T17:39:09.006162854Z"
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
