#!/usr/bin/env bash
# Compiles each command for every system that it runs on. `make dist` covers the other architectures.
. "$(dirname "$0")/lib.sh"

compile() {
  say "Compiling for $1: ${*:2}"
  GOOS=${1%/*} GOARCH=${1#*/} go build -o "$scratch/" "${@:2}"
}
compile linux/amd64 ./cmd/...
compile linux/arm64 ./cmd/sandbox-browser-entrypoint
compile darwin/arm64 ./cmd/sandbox-browser ./cmd/sandbox-browser-setup
compile windows/amd64 ./cmd/sandbox-browser ./cmd/sandbox-browser-setup
# Only the workflow and `make test-windows` run these tests, so nothing else would notice that they no longer compile.
GOOS=windows GOARCH=amd64 go test -c -vet=off -tags systems,wine -o "$scratch/" ./tests/systems
