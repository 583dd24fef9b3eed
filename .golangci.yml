version: "2"
run:
  build-tags: [compat]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    depguard: # the direction of imports, as docs/architecture.md draws it
      rules:
        # Formats and arithmetic know nothing of the routes.
        formats:
          files: ["**/internal/wire/**", "**/internal/broker/topology/**", "**/internal/expr/**", "**/internal/problem/**", "**/internal/backoff/**", "**/internal/deadline/**", "**/internal/auth/*/*", "**/policies/*", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/hopgate/hopgate
          allow:
            - github.com/hopgate/hopgate/internal/auth/signature
            - github.com/hopgate/hopgate/internal/broker/topology
            - github.com/hopgate/hopgate/internal/expr
            - github.com/hopgate/hopgate/internal/problem
            - github.com/hopgate/hopgate/internal/wire
        # The model reaches CEL and JSON Schema only through the interfaces of package expr.
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/hopgate/hopgate
          allow:
            - github.com/hopgate/hopgate/internal/auth/jwks
            - github.com/hopgate/hopgate/internal/auth/provider
            - github.com/hopgate/hopgate/internal/auth/signature
            - github.com/hopgate/hopgate/internal/broker/topology
            - github.com/hopgate/hopgate/internal/expr$
            - github.com/hopgate/hopgate/internal/expr/field
            - github.com/hopgate/hopgate/internal/wire
            - github.com/hopgate/hopgate/policies
        # A broker knows the routes and the wire, and nothing of the flows or the stores.
        brokers:
          files: ["**/amqp/*", "**/internal/broker/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/hopgate/hopgate
          allow:
            - github.com/hopgate/hopgate/internal/backoff
            - github.com/hopgate/hopgate/internal/deadline
            - github.com/hopgate/hopgate/internal/broker
            - github.com/hopgate/hopgate/internal/model
            - github.com/hopgate/hopgate/internal/status
            - github.com/hopgate/hopgate/internal/wire
        # The flows know each other only through bridge, and their listeners only through package event.
        flows:
          files: ["**/bridge/internal/**", "!$test"]
          deny:
            - pkg: github.com/hopgate/hopgate/bridge$
            - pkg: github.com/hopgate/hopgate/bridge/internal/inbound
            - pkg: github.com/hopgate/hopgate/bridge/internal/outbound
            - pkg: github.com/hopgate/hopgate/internal/telemetry
        # Of the packages that bridge is built from, none imports it.
        bridge:
          files: ["**/internal/**", "!**/internal/app/**", "!**/internal/deadletter/**", "!**/internal/retained/**", "!**/bridge/**", "!$test"]
          deny:
            - pkg: github.com/hopgate/hopgate/bridge
        # Only the commands and package app read routes files and put a gateway together.
        assembly:
          files: ["$all", "!**/cmd/**", "!**/internal/app/**", "!**/internal/config/**", "!**/test/**", "!$test"]
          deny:
            - pkg: github.com/hopgate/hopgate/amqp
            - pkg: github.com/hopgate/hopgate/httpapi
            - pkg: github.com/hopgate/hopgate/internal/app
            - pkg: github.com/hopgate/hopgate/internal/config
            - pkg: go.yaml.in/yaml
        # The AMQP client stays behind the Broker interface.
        amqp-client:
          files: ["$all", "!**/amqp/*", "!**/test/**"]
          deny:
            - pkg: github.com/rabbitmq/amqp091-go
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    thelper:
      test:
        begin: false
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hopgate/hopgate]
