version: "2"

run:
  tests: true
  build-tags: [interop]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    # Which of our packages each package may import. The longest matching prefix decides,
    # and "$" ends an exact path. Tests may import more, except where a rule says otherwise.
    depguard:
      rules:
        schema:
          list-mode: lax
          files: ["${config-path}/schema/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: schema imports nothing of ours
        config:
          list-mode: lax
          files: ["${config-path}/config/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/config
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: config knows only the vocabulary
        planner:
          list-mode: lax
          files: ["${config-path}/reconcile/*.go", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile/api
            - github.com/clusterctl/clusterctl/reconcile/internal/scheduler
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the planner has no I/O
        api:
          list-mode: lax
          files: ["${config-path}/reconcile/api/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the wire types know only the vocabulary
        client:
          list-mode: lax
          files: ["${config-path}/reconcile/client/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile/api
            - github.com/clusterctl/clusterctl/reconcile/internal/stream
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the client knows only the wire types
        stream:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/stream/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: a stream knows only bytes
        server:
          list-mode: lax
          files: ["${config-path}/reconcile/server/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile$
            - github.com/clusterctl/clusterctl/reconcile/api
            - github.com/clusterctl/clusterctl/reconcile/internal
            - github.com/clusterctl/clusterctl/reconcile/server
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the server knows neither HCL nor agents
        server-round:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/round/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: a round knows none of the parts that share it
        server-auth:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/auth/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/round
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: tokens and callers know neither jobs nor nodes
        server-receipts:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/receipts/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/round
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: receipts know only who asked
        server-trail:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/trail/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/round
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: the trail is told what has happened
        server-admission:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/admission/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: admission touches no state
        server-orders:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/orders/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: orders follow from the scheduler's state alone
        server-jobs:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/jobs/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/admission
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/round
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: the job index knows neither nodes nor views
        server-nodes:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/nodes/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/admission
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/orders
            - github.com/clusterctl/clusterctl/reconcile/server/internal/round
            - github.com/clusterctl/clusterctl/reconcile/server/internal/simulated
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: the node registry knows neither the job index nor views
        server-view:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/view/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/jobs
            - github.com/clusterctl/clusterctl/reconcile/server/internal/metrics
            - github.com/clusterctl/clusterctl/reconcile/server/internal/nodes
            - github.com/clusterctl/clusterctl/reconcile/server/internal/replay
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: the read model does not know the loop
        server-whatif:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/whatif/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/admission
            - github.com/clusterctl/clusterctl/reconcile/server/internal/view
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: a sandbox has only its copy of the cluster
        server-web:
          list-mode: lax
          files: ["${config-path}/reconcile/server/internal/web/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/server/internal/auth
            - github.com/clusterctl/clusterctl/reconcile/server/internal/packed
            - github.com/clusterctl/clusterctl/reconcile/server/internal/view
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/server
              desc: the page knows only the read model
        agent:
          list-mode: lax
          files: ["${config-path}/reconcile/agent/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/providers
            - github.com/clusterctl/clusterctl/reconcile/agent
            - github.com/clusterctl/clusterctl/reconcile/api
            - github.com/clusterctl/clusterctl/reconcile/client
            - github.com/clusterctl/clusterctl/reconcile/internal/protocol
            - github.com/clusterctl/clusterctl/reconcile/internal/stream
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: an agent reaches the cluster only through the client
        simulate:
          list-mode: lax
          files: ["${config-path}/reconcile/simulate/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile/internal/scheduler
            - github.com/clusterctl/clusterctl/reconcile/simulate
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: a simulation needs only the scheduler
        scheduler:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/scheduler/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile/internal/scheduler
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the scheduler is pure
        # In the scheduler, Go's ban on cycles rules out most imports upwards, and these the rest.
        scheduler-search:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/scheduler/place/**", "${config-path}/reconcile/internal/scheduler/makeroom/**", "${config-path}/reconcile/internal/scheduler/lifecycle/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending
              desc: a search does not depend on who else waits
        scheduler-order:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/scheduler/pending/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place
              desc: the order of jobs does not depend on a search
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom
              desc: the order of jobs does not depend on a search
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle
              desc: the order of jobs does not depend on a search
        scheduler-decisions:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/scheduler/preempt/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain
              desc: no decision depends on a description
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/report
              desc: no decision depends on a description
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler/enforce
              desc: no decision depends on a description
        store:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/store/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/reconcile/internal/store
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: the store knows only the vocabulary
        providers:
          list-mode: lax
          files: ["${config-path}/providers/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/schema
            - github.com/clusterctl/clusterctl/providers
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: a provider knows only the vocabulary
        slurm:
          list-mode: lax
          files: ["${config-path}/cmd/internal/slurm/**", "!$test"]
          allow:
            - github.com/clusterctl/clusterctl/reconcile/api
            - github.com/clusterctl/clusterctl/reconcile/client
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile
              desc: the translation uses only the public client
        container:
          list-mode: lax
          files: ["${config-path}/reconcile/agent/internal/container/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl
              desc: a launcher loads it before the rest of the program
        image:
          list-mode: lax
          files: ["${config-path}/reconcile/agent/internal/image/**", "${config-path}/reconcile/agent/internal/cdi/**", "!$test"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/client
              desc: no credential or image reaches the cluster
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/protocol
              desc: images and devices know nothing of orders
        invariant:
          list-mode: lax
          files: ["${config-path}/reconcile/internal/invariant/**"]
          deny:
            - pkg: github.com/clusterctl/clusterctl/reconcile/internal/scheduler
              desc: the checker shares no logic with the scheduler, not even in its tests
        etcd:
          list-mode: lax
          files: ["$all", "!${config-path}/reconcile/internal/store/**", "!$test"]
          deny:
            - pkg: go.etcd.io
              desc: only the store knows etcd

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
