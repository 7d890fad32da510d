version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    depguard:
      rules:
        # The engine's packages import one way; docs/architecture.md has the order.
        spec:
          files: ["**/resource/internal/spec/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/confd/confd/resource/status]
          deny: &engine
            - pkg: github.com/confd/confd/resource
              desc: the engine's packages import one way
            - pkg: github.com/confd/confd/internal/settings
              desc: settings belong to the command
        plan:
          files: ["**/resource/internal/plan/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/spec
          deny: *engine
        command:
          files: ["**/resource/internal/command/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
          deny: *engine
        keycache:
          files: ["**/resource/internal/keycache/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
          deny: *engine
        certs:
          files: ["**/resource/internal/certs/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
          deny: *engine
        state:
          files: ["**/resource/internal/state/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
          deny: *engine
        rollout:
          files: ["**/resource/internal/rollout/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
          deny: *engine
        input:
          files: ["**/resource/internal/input/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/spec
            - github.com/confd/confd/resource/internal/keycache
            - github.com/confd/confd/resource/internal/rollout
            - github.com/confd/confd/resource/internal/state
          deny: *engine
        foreach:
          files: ["**/resource/internal/foreach/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/spec
          deny: *engine
        apply:
          files: ["**/resource/internal/apply/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/plan
            - github.com/confd/confd/resource/internal/command
          deny: *engine
        schedule:
          files: ["**/resource/internal/schedule/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/plan
            - github.com/confd/confd/resource/internal/apply
          deny:
            - pkg: github.com/confd/confd/resource
              desc: the engine's packages import one way
            - pkg: github.com/confd/confd/internal
              desc: the scheduler touches no file and runs no command
            - pkg: os
              desc: the scheduler touches no file and runs no command
            - pkg: sync
              desc: the scheduler has no goroutine
        environ:
          files: ["**/resource/internal/environ/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/spec
            - github.com/confd/confd/resource/internal/input
            - github.com/confd/confd/resource/internal/apply
            - github.com/confd/confd/resource/internal/schedule
          deny: *engine
        render:
          files: ["**/resource/internal/render/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/confd/confd/resource/status
            - github.com/confd/confd/resource/internal/spec
            - github.com/confd/confd/resource/internal/command
            - github.com/confd/confd/resource/internal/input
            - github.com/confd/confd/resource/internal/foreach
            - github.com/confd/confd/resource/internal/schedule
            - github.com/confd/confd/resource/internal/apply
            - github.com/confd/confd/resource/internal/certs
            - github.com/confd/confd/resource/internal/state
          deny: *engine
        engine:
          files: ["**/resource/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/confd/confd/internal/settings
              desc: settings belong to the command
        below-the-engine:
          files: ["**/memkv/**", "**/template/**", "**/backends/**", "**/resource/status/*.go"]
          list-mode: lax
          deny:
            - pkg: github.com/confd/confd/resource
              desc: the engine is built on these, not they on it
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
