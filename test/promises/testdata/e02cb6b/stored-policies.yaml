history:
  binaryData:
    history.json.gz:
      entries:
      - at: "2026-12-30T11:50:45.795Z"
        by: released-leader
        code: leader
      - at: "2026-12-30T11:50:49.224Z"
        by: admin
        code: paused
        detail: repair
        node: paused
        until: "2026-12-30T12:50:49Z"
      - at: "2026-12-30T11:50:49.944Z"
        code: last_heartbeat
        node: dead
      - at: "2026-12-30T11:50:50.548Z"
        code: last_heartbeat
        node: paused
      - at: "2026-12-30T11:50:53.894Z"
        code: taint_added
        node: broken
        taint: node-lifecycle-manager.io/unhealthy:NoSchedule
      - at: "2026-12-30T11:50:54.099Z"
        code: unknown
        node: dead
      - at: "2026-12-30T11:50:54.284Z"
        code: taint_added
        node: dead
        taint: node.kubernetes.io/unreachable:NoSchedule
      - at: "2026-12-30T11:50:54.284Z"
        code: taint_added
        node: dead
        taint: node.kubernetes.io/unreachable:NoExecute
      - at: "2026-12-30T11:50:55.77Z"
        code: unknown
        node: paused
      - at: "2026-12-30T11:50:55.77Z"
        by: admin
        cause: pause
        code: held
        detail: 'paused (node paused): repair'
        node: paused
        until: "2026-12-30T12:50:49Z"
      - at: "2026-12-30T11:50:55.9Z"
        code: taint_added
        node: paused
        taint: node.kubernetes.io/unreachable:NoSchedule
  data:
    version: "1"
lease:
  acquireTime: "2026-12-30T11:50:45.557354Z"
  holderIdentity: released-leader
  leaseDurationSeconds: 15
  leaseTransitions: 0
  renewTime: "2026-12-30T11:51:03.268680Z"
nodes:
  a-0:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:42Z"
      lastTransitionTime: "2026-12-30T11:50:42Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a-0
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
  a-1:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:42Z"
      lastTransitionTime: "2026-12-30T11:50:42Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a-1
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
  a-2:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:42Z"
      lastTransitionTime: "2026-12-30T11:50:42Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a-2
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
  a-3:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:42Z"
      lastTransitionTime: "2026-12-30T11:50:42Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a-3
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
  broken:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:50Z"
      lastTransitionTime: "2026-12-30T11:50:50Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: GPUUnhealthy
    - lastHeartbeatTime: "2026-12-30T11:50:50Z"
      lastTransitionTime: "2026-12-30T11:50:50Z"
      message: posted by a simulated kubelet
      reason: KubeletReported
      status: "True"
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: broken
      kubernetes.io/os: linux
      pool: gpu
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node-lifecycle-manager.io/unhealthy
      timeAdded: "2026-12-30T11:50:53Z"
  dead:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:43Z"
      lastTransitionTime: "2026-12-30T11:50:54Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: dead
      kubernetes.io/os: linux
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:50:54Z"
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:50:54Z"
  paused:
    conditions:
    - lastHeartbeatTime: "2026-12-30T11:50:43Z"
      lastTransitionTime: "2026-12-30T11:50:55Z"
      message: Kubelet stopped posting node status.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: paused
      kubernetes.io/os: linux
      pool: gpu
      topology.kubernetes.io/region: region
      topology.kubernetes.io/zone: a
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-30T11:50:55Z"
policies:
  gpu:
    spec:
      conditions:
      - action: NoSchedule
        for: 3s
        status: "True"
        type: GPUUnhealthy
      degradedAction: Report
      disruptionBudgetWait: 0s
      evictionRate: 0.5
      excludeDisruption: true
      gracePeriod: 5s
      keepPodsReady: true
      kubeletAnswersHold: 0s
      maxAffected: 50%
      nodeSelector:
        matchLabels:
          pool: gpu
      podEvictionTimeout: 0s
      priority: 1
      startupGracePeriod: 1m
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T11:50:45Z"
        message: the policy is in force
        observedGeneration: 1
        reason: InForce
        status: "True"
        type: Workable
      lostNodes: 0
      nodes: 2
      observedGeneration: 1
  metal:
    spec:
      fencing:
        after: 1m
        maxAtOnce: 2
        mode: PowerOff
        powerOn: true
      nodeSelector:
        matchLabels:
          pool: metal
      priority: 1
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T11:50:45Z"
        message: the manager runs without --fence-devices, so it fences nothing, and
          the action Fence only taints
        observedGeneration: 1
        reason: NoFenceDevices
        status: "False"
        type: Workable
      lostNodes: 0
      nodes: 0
      observedGeneration: 1
  rest:
    spec:
      nodeSelector: {}
      podEvictionTimeout: Never
      priority: 0
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T11:50:45Z"
        message: the policy is in force
        observedGeneration: 1
        reason: InForce
        status: "True"
        type: Workable
      lostNodes: 2
      nodes: 5
      observedGeneration: 1
scopedPauses:
  data:
    pause-e3f10be2ccd5a45f: '{"node":"paused","until":"2026-12-30T12:50:49Z","reason":"repair","by":"admin"}'
    version: "1"
status:
  binaryData:
    status.json.gz:
      heartbeats:
      - gaps:
        - count: 1
          seconds: 0.4
        - count: 1
          seconds: 0.5
        - count: 1
          seconds: 0.6
        - count: 1
          seconds: 0.8
        - count: 3
          seconds: 0.9
        - count: 2
          seconds: 1
        - count: 2
          seconds: 1.1
        - count: 1
          seconds: 1.3
        - count: 1
          seconds: 1.5
        - count: 1
          seconds: 2
        gracePeriod: 5s
        nodes: 2
        policy: gpu
        since: "2026-12-30T11:50:45.591324406Z"
        slowest:
        - node: broken
          seconds: 1
        - node: paused
          seconds: 0.8
        worst:
        - at: "2026-12-30T11:50:47.512600721Z"
          node: paused
          seconds: 2
        - at: "2026-12-30T11:50:47.851956711Z"
          node: broken
          seconds: 1.5
      - gaps:
        - count: 5
          seconds: 0.5
        - count: 1
          seconds: 0.6
        - count: 2
          seconds: 0.7
        - count: 1
          seconds: 0.8
        - count: 3
          seconds: 0.9
        - count: 12
          seconds: 1
        - count: 14
          seconds: 1.1
        - count: 3
          seconds: 1.2
        - count: 1
          seconds: 1.5
        - count: 1
          seconds: 1.7
        - count: 3
          seconds: 2
        gracePeriod: 4s
        nodes: 5
        policy: rest
        since: "2026-12-30T11:50:45.591330342Z"
        slowest:
        - node: a-0
          seconds: 1.1
        - node: a-1
          seconds: 1.1
        - node: a-3
          seconds: 1.1
        - node: a-2
          seconds: 1
        - node: dead
          seconds: 0.8
        worst:
        - at: "2026-12-30T11:50:47.687108256Z"
          node: a-0
          seconds: 2
        - at: "2026-12-30T11:50:47.512598025Z"
          node: a-1
          seconds: 2
        - at: "2026-12-30T11:50:47.512594823Z"
          node: a-2
          seconds: 2
        - at: "2026-12-30T11:50:47.851928825Z"
          node: a-3
          seconds: 1.7
        - at: "2026-12-30T11:50:47.851931961Z"
          node: dead
          seconds: 1.5
      holds: []
      leader: released-leader
      nodes:
      - name: broken
        next: stay tainted until no condition rule holds
        policy: gpu
        ready: "True"
        saw: GPUUnhealthy has been True for 3s or more, against a rule of policy gpu
        signs:
        - condition_rule
        step: stay_unhealthy
        zone: region/a
      - clocks:
        - since: "2026-12-30T11:50:54.284661739Z"
          taint:
            effect: NoExecute
            key: node.kubernetes.io/unreachable
            timeAdded: "2026-12-30T11:50:54Z"
        name: dead
        policy: rest
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:50:50Z"
        zone: region/a
      - held:
          by: admin
          cause: pause
          detail: 'paused (node paused): repair'
          until: "2026-12-30T12:50:49Z"
        name: paused
        next: add the NoExecute taint
        policy: gpu
        ready: Unknown
        saw: silent
        signs:
        - silent
        silentSince: "2026-12-30T11:50:51Z"
        step: add_taint
        zone: region/a
      policies:
      - name: gpu
        nodes: 2
        spec:
          conditions:
          - action: NoSchedule
            for: 3s
            status: "True"
            type: GPUUnhealthy
          degradedAction: Report
          disruptionBudgetWait: 0s
          evictionRate: 0.5
          excludeDisruption: true
          gracePeriod: 5s
          keepPodsReady: true
          kubeletAnswersHold: 0s
          maxAffected: 50%
          nodeSelector:
            matchLabels:
              pool: gpu
          podEvictionTimeout: 0s
          priority: 1
          startupGracePeriod: 1m
      - name: metal
        nodes: 0
        spec:
          fencing:
            after: 1m
            maxAtOnce: 2
            mode: PowerOff
            powerOn: true
          nodeSelector:
            matchLabels:
              pool: metal
          priority: 1
      - name: rest
        nodes: 5
        spec:
          nodeSelector: {}
          podEvictionTimeout: Never
      readsScopedPauses: true
      scopedPauses:
      - by: admin
        node: paused
        reason: repair
        until: "2026-12-30T12:50:49Z"
      settings:
        degradedNodeAction: taint
        degradedNodeWindow: 20m0s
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
      updated: "2026-12-30T11:50:56.855729858Z"
      version: devel
      zones:
      - name: region/a
        nodes: 5
        rate: 10
        state: Normal
        unhealthy: 1
  data:
    version: "1"
