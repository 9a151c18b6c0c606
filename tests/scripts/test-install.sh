#!/usr/bin/env bash
# Installs from a release archive, from the npm packages and with `go install`, then builds the image and drives a page with each.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

need git=git node=nodejs npm=npm
start_engine
build_images browser
# `go install` reads the go.mod files of the whole module graph, and the test has no network.
go mod graph >/dev/null
go_test -tags integration,install -run 'ARelease|GoInstall' "$@" ./tests/images
