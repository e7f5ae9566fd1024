version: "2"
run:
  timeout: 20m
  build-tags: [ecosystem, fencing, watchdog]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      # Data flows one way: kube, cache, health, plan, engine. Each rule keeps a layer from those after it.
      rules:
        before-cache:
          files: ["${config-path}/internal/{api,kube}/**"]
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cache
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan
        before-plan:
          files: ["${config-path}/internal/{policy,cache,health}/**"]
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plan
        before-engine:
          files: ["${config-path}/internal/{api,kube,policy,cache,health,plan}/**"]
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine
        before-the-edges:
          files: ["${config-path}/internal/{api,kube,policy,cache,health,plan,engine,report}/**", "!$test"]
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/credentials
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim
        # Only fencing's wiring, the files named fencing*.go, may know of it.
        fencing-stays-beside-the-core:
          files:
            - "${config-path}/{cmd,internal,pkg}/**"
            - "!${config-path}/internal/fencing/**"
            - "!${config-path}/cmd/node-lifecycle-agent/**"
            - "!**/fencing*.go"
          deny:
            - pkg: github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing
        decisions-do-no-io:
          files:
            - "${config-path}/internal/{cache,health,plan,engine}/**"
            - "${config-path}/internal/fencing/*.go"
            - "${config-path}/internal/fencing/watchdog/*.go"
            - "${config-path}/internal/fencing/watchdog/{agent,manager}/**"
            - "!$test"
          list-mode: lax
          deny: [{pkg: net}, {pkg: os}, {pkg: syscall}, {pkg: k8s.io/apiserver}, {pkg: k8s.io/client-go}]
          allow: [net/netip, k8s.io/client-go/util/flowcontrol]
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
    rules:
      # A test reads better if each call names its node, even where that is always the same one.
      - {linters: [unparam], path: _test\.go, text: always receives}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
