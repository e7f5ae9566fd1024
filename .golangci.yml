version: "2"
run:
  timeout: 20m
  build-tags: [ecosystem, fencing]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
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
