version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        core:
          files:
            - "**/internal/{agreement,broker,calendar,compose,engine,forecast,forecast/matrix,ledger,match,model,pack,plan,pool}/*.go"
            - "!$test"
          deny:
            - {pkg: os, desc: the core does no I/O}
            - {pkg: net, desc: the core does no I/O}
            - {pkg: database/sql, desc: the core does no I/O}
            - {pkg: crypto/rand, desc: the core takes its randomness from its caller}
        # The arrows of docs/architecture.md. These rules list all that a package may import of Berth.
        model:
          files: ["**/internal/model/*.go", "!$test"]
          list-mode: lax
          deny: &berth [{pkg: github.com/berth/berth, desc: see the arrows in docs/architecture.md}]
        # What the core is built on.
        foundations:
          files: ["**/internal/{agreement,calendar,forecast,forecast/matrix,ledger,match,pack,plan,pool,site}/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/forecast$
            - github.com/berth/berth/internal/forecast/matrix$
            - github.com/berth/berth/internal/model$
        # The core itself.
        broker:
          files: ["**/internal/broker/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/agreement$
            - github.com/berth/berth/internal/calendar$
            - github.com/berth/berth/internal/forecast$
            - github.com/berth/berth/internal/ledger$
            - github.com/berth/berth/internal/match$
            - github.com/berth/berth/internal/model$
            - github.com/berth/berth/internal/plan$
            - github.com/berth/berth/internal/pool$
        # It knows sites by their interface alone.
        engine:
          files: ["**/internal/engine/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/broker$
            - github.com/berth/berth/internal/model$
            - github.com/berth/berth/internal/site$
        # To and from the model.
        formats:
          files: ["**/internal/format/**", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/container$
            - github.com/berth/berth/internal/format/
            - github.com/berth/berth/internal/model$
            - github.com/berth/berth/internal/platform$
            - github.com/berth/berth/internal/remote$
        # What runs at a site.
        far-side:
          files: ["**/internal/{machine,mailbox,pilot,relay,wire}/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/calendar$
            - github.com/berth/berth/internal/container$
            - github.com/berth/berth/internal/format/
            - github.com/berth/berth/internal/machine$
            - github.com/berth/berth/internal/mailbox$
            - github.com/berth/berth/internal/model$
            - github.com/berth/berth/internal/pack$
            - github.com/berth/berth/internal/platform$
            - github.com/berth/berth/internal/wire$
        # Other programs import it, with all that it imports.
        client:
          files: ["**/client/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/internal/home$
        # It knows the broker through the client.
        web:
          files: ["**/internal/web/*.go", "!$test"]
          list-mode: lax
          deny: *berth
          allow:
            - github.com/berth/berth/client$
            - github.com/berth/berth/internal/auth$
            - github.com/berth/berth/internal/model$
            - github.com/berth/berth/internal/platform$
        # These list all who may import a package.
        cli-users:
          files: ["!**/{cmd/berth,packaging/manual}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/cli$, desc: see the arrows in docs/architecture.md}]
        serve-users:
          files: ["!**/internal/{cli,demo}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/serve$, desc: see the arrows in docs/architecture.md}]
        server-users:
          files: ["!**/{internal/serve,packaging/manual}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/server$, desc: see the arrows in docs/architecture.md}]
        daemon-users:
          files: ["!**/{internal/cli,internal/serve,internal/server,packaging/manual}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/daemon$, desc: see the arrows in docs/architecture.md}]
        store-users:
          files: ["!**/internal/{auth,backup,daemon,failover,notify,serve,server}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/store$, desc: see the arrows in docs/architecture.md}]
        engine-users:
          files: ["!**/internal/{daemon,sim}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/engine$, desc: see the arrows in docs/architecture.md}]
        broker-users:
          files: ["!**/internal/{daemon,engine,sim,store}/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/broker$, desc: see the arrows in docs/architecture.md}]
        testbed-users:
          files: ["!**/internal/site/sitetest/*.go", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal/testbed$, desc: see the arrows in docs/architecture.md}]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
          msg: the core takes the time from its caller
        - pattern: ^rand\.(N|Int.*|Uint.*|Float.*|Perm|Shuffle|NormFloat64|ExpFloat64)$
          msg: the core takes its randomness from its caller
    gocognit:
      min-complexity: 35
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false} # it takes the body of a subtest for a helper
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: internal/(agreement|broker|calendar|compose|engine|forecast|ledger|match|model|pack|plan|pool)/

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
