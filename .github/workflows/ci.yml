name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests use Debian's Chromium and documentation, and start engines of their own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --cgroupns=host
      # An engine cannot keep its layers on the container's own overlay.
      volumes:
        - /var/cache/sandbox-browser-tests
        - /tmp
    env:
      GOTOOLCHAIN: auto
      SANDBOX_BROWSER_TEST_CACHE: /var/cache/sandbox-browser-tests
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Allow user namespaces, which Chromium's own sandbox needs
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Lint, cross-compile, test under the race detector, fuzz and soak
        run: .ci/run

  # The host target, with the runner's own Chrome and no engine.
  host:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      CGO_ENABLED: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go build -o bin/ ./cmd/sandbox-browser
      - name: Run the service, settings, tokens, files, MCP and a managed browser
        run: go test -tags systems -v -timeout 20m ./tests/systems
        env:
          SANDBOX_BROWSER_TEST_BINARY: ${{ github.workspace }}/bin/sandbox-browser${{ runner.os == 'Windows' && '.exe' || '' }}
