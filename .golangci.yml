version: "2"
run:
  timeout: 20m
  build-tags: [ecosystem, fencing]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      # The layers are those of docs/contributing.md. Each "below" rule keeps one layer from all
      # that are under it. Within a layer, the compiler refuses a cycle.
      rules:
        below-state:
          files:
            - &vocabulary "${config-path}/internal/{action,api,cluster,eviction,fifo,journal,plain,policy,power,records,retry,slots,table,taints}/**"
            # What carries a request out knows nothing of why it was made.
            - &senders "${config-path}/internal/{devices,dryrun,writer}/**"
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/conditions
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/degraded
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/following
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/gaps
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/history
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/inventory
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/liveness
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/roster
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sight
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/traffic
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/volumes
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/zones
        below-decisions:
          files:
            - *vocabulary
            - *senders
            - "${config-path}/internal/{conditions,degraded,fencing,following,gaps,history,inventory,liveness,roster,sight,traffic,volumes,zones}/**"
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/hold
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/rules
        # These two apply to a new package until it is named as an edge.
        below-edges:
          files:
            - &internal "${config-path}/internal/**"
            - &no-edges "!${config-path}/internal/{buildinfo,check,confirming,credentials,devices,dryrun,flagged,impact,metrics,output,pausing,serving,sim,status,timeline,tuning,whatif,writer}/**"
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/buildinfo
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/check
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/confirming
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/credentials
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/devices
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/dryrun
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/flagged
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/impact
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/metrics
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/output
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/pausing
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/serving
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/status
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/timeline
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/tuning
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/whatif
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/writer
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/pkg
        no-io:
          # Package cluster has the watches beside the objects that they deliver.
          files: [*internal, *no-edges, "!${config-path}/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: [{pkg: net}, {pkg: os}, {pkg: syscall}, {pkg: k8s.io/apiserver}, {pkg: k8s.io/client-go}]
          allow: [net/netip, k8s.io/client-go/applyconfigurations, k8s.io/client-go/util/flowcontrol]
        no-test-code:
          files: ["${config-path}/{cmd,internal,pkg}/**", "!${config-path}/internal/sim/**", "!$test"]
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim/script
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/test
        independent-witnesses:
          files: ["${config-path}/test/harness/**", "${config-path}/test/soak/observer/**"]
          deny:
            - {pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal, desc: it would share the product's mistakes}
            - {pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/pkg, desc: it would share the product's mistakes}
        only-the-scheduler:
          list-mode: lax
          deny: [{pkg: k8s.io/kubernetes, desc: that module is no library and promises no stable API}]
          allow: [k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler$]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
