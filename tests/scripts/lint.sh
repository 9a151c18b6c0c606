#!/usr/bin/env bash
# Runs go vet and the pinned golangci-lint, on the tests behind build tags too, and checks the types of the OpenClaw plugin.
. "$(dirname "$0")/lib.sh"

version=2.15.0
tags=integration,engines,images,install,kubernetes,openclaw,soak,systems,wine

if [[ $(golangci-lint version --short 2>/dev/null) != "$version" ]]; then
  say "Installing golangci-lint $version into $cache/bin"
  GOBIN=$cache/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  hash -r
fi
check_types controller/cli/internal/openclaw/plugin/index.js
go vet ./... # The tests that have no tag must compile by themselves.
go vet -tags "$tags" ./...
golangci-lint run --allow-serial-runners --build-tags "$tags" ./...
