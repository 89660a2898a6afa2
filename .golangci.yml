version: "2"
run:
  build-tags: [controlplane]
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    forbidigo:
      forbid:
        - pattern: ^time\.Sleep$
          msg: inject a clock or wait on a condition
        - pattern: ^os\.Exit$
          msg: only a main package may end the process
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        everywhere:
          deny:
            - { pkg: k8s.io/kubernetes, desc: it cannot be imported without replace directives }
            - { pkg: sigs.k8s.io/controller-runtime, desc: users choose their own framework }
        linodego:
          files: ["!**/pool/*.go", "!**/examples/lke-test/*.go"]
          deny:
            - { pkg: github.com/linode/linodego, desc: only pool talks to Linode }
        grpc:
          files: ["!**/externalgrpc/**", "!**/idoplugin/**", "!$test"]
          deny:
            - { pkg: google.golang.org/grpc, desc: only externalgrpc and idoplugin may link gRPC }
        fakes:
          files: ["!$test", "!**/fake/**", "!**/examples/**", "!**/nodegrouptest/**", "!**/plannertest/**", "!**/actuatortest/**", "!**/internal/sim/**", "!**/internal/scan/{demo,output,replay}/**", "!**/internal/testtools/**"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/fake, desc: production code never uses the fakes }
            - { pkg: github.com/trimtab-go/trimtab/internal/sim, desc: production code never knows the simulated world }
        fakelke:
          files: ["**/fake/fakelke/**"]
          deny:
            - { pkg: k8s.io/client-go, desc: a test of Linode alone must compile quickly }
        test-tools:
          files: ["!$test", "!**/internal/testtools/**", "!**/apitest/**", "!**/looptest/**", "!**/packtest/**", "!**/kpitest/**", "!**/nodegrouptest/**", "!**/plannertest/**", "!**/actuatortest/**"]
          deny:
            - { pkg: testing, desc: &tests "production code never imports test tools" }
            - { pkg: github.com/stretchr/testify, desc: *tests }
            - { pkg: github.com/trimtab-go/trimtab/internal/apirecord, desc: *tests }
            - { pkg: github.com/trimtab-go/trimtab/internal/testtools, desc: *tests }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest, desc: *tests }
            - { pkg: github.com/trimtab-go/trimtab/planner/internal/looptest, desc: *tests }
        shared-input:
          files: ["**/internal/input/**", "!$test"]
          list-mode: lax
          allow: [github.com/trimtab-go/trimtab/internal/input]
          deny:
            - { pkg: github.com/trimtab-go/trimtab, desc: &shared "a shared package imports only its own group and the types that it works on" }
        shared-objective:
          files: ["**/internal/objective/**", "!$test"]
          list-mode: lax
          allow: [github.com/trimtab-go/trimtab/internal/objective]
          deny:
            - { pkg: github.com/trimtab-go/trimtab, desc: *shared }
        shared-plumbing:
          files: ["**/internal/plumbing/**", "!$test"]
          list-mode: lax
          allow: [github.com/trimtab-go/trimtab/internal/plumbing, github.com/trimtab-go/trimtab/intent/v1alpha1]
          deny:
            - { pkg: github.com/trimtab-go/trimtab, desc: *shared }
        shared-scheduling:
          files: ["**/internal/scheduling/**", "!$test"]
          list-mode: lax
          allow: [github.com/trimtab-go/trimtab/internal/scheduling, github.com/trimtab-go/trimtab/nodegroup$]
          deny:
            - { pkg: github.com/trimtab-go/trimtab, desc: *shared }
        kpi:
          files: ["**/kpi/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/intent, desc: &order "imports run kpi ← intent ← actuator ← planner ← intent/controller" }
            - { pkg: github.com/trimtab-go/trimtab/actuator, desc: *order }
            - { pkg: github.com/trimtab-go/trimtab/planner, desc: *order }
        intent:
          files: ["**/intent/*.go", "**/intent/v1alpha1/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/actuator, desc: *order }
            - { pkg: github.com/trimtab-go/trimtab/planner, desc: *order }
        actuator:
          files: ["**/actuator/*.go", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/planner, desc: *order }
        planner:
          files: ["**/planner/**", "!**/plannertest/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/intent/controller, desc: *order }
        decisions:
          files: ["**/intent/controller/internal/{admission,bounds,diagnose,mode,rightsizing,safety,sizing,spec,workload}/**", "!$test"]
          deny:
            - { pkg: context, desc: &values "these packages decide from values, and do no I/O" }
            - { pkg: k8s.io/client-go, desc: *values }
            - { pkg: github.com/trimtab-go/trimtab/intent/controller/internal/cluster, desc: *values }
        intent-half:
          files: ["**/kpi/**", "**/intent/**", "**/actuator/*.go", "**/planner/**", "!**/plannertest/**", "!**/intent/controller/{app,manager}/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/pool, desc: &halves "the halves meet only in nodegroup.Capacity" }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/, desc: *halves }
        node-half:
          files: ["**/pool/**", "**/nodegroup/**", "!**/nodegrouptest/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/kpi, desc: *halves }
            - { pkg: github.com/trimtab-go/trimtab/intent, desc: *halves }
            - { pkg: github.com/trimtab-go/trimtab/actuator, desc: *halves }
            - { pkg: github.com/trimtab-go/trimtab/planner, desc: *halves }
        autoscaler-cluster:
          files: ["**/autoscaler/internal/cluster/**", "**/autoscaler/internal/backoff/**", "**/autoscaler/internal/census/**", "**/autoscaler/internal/marks/**", "**/autoscaler/internal/pack/**", "**/autoscaler/internal/verdict/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement, desc: &phases "imports run cluster ← placement ← paidhour ← scaleup, scaledown, quote ← decide" }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scale, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/quote, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide, desc: *phases }
        autoscaler-placement:
          files: ["**/autoscaler/internal/placement/**", "**/autoscaler/internal/paidhour/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scale, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/quote, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide, desc: *phases }
        autoscaler-phases:
          files: ["**/autoscaler/internal/scaleup/**", "**/autoscaler/internal/scaledown/**", "**/autoscaler/internal/quote/**", "!$test"]
          deny:
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scale, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/quote, desc: *phases }
            - { pkg: github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide, desc: *phases }
        autoscaler-no-io:
          files: ["**/autoscaler/internal/**", "!$test"]
          deny:
            - { pkg: k8s.io/client-go, desc: &pure "deciding does no I/O and reads no clock" }
            - { pkg: k8s.io/utils/clock, desc: *pure }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: (^examples/|_test\.go$), text: os\.Exit, linters: [forbidigo] }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/trimtab-go/trimtab]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
