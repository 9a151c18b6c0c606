#!/usr/bin/env bash
# Runs tests/bench beside a private engine, with no route out. Arguments go to the benchmark; try -help.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

need_python_docs
need chromium=chromium socat=socat
need_peers
need_apps
start_engine
{
  build_images browser
  build_commands sandbox-browser
  go build -o bin/ ./tests/bench

  say "Building the baseline image, on the same base"
  docker image inspect sandbox-browser-baseline-base >/dev/null 2>&1 ||
    docker import "$(bootstrapped_base)" sandbox-browser-baseline-base
  open_route
  # The classic builder is in every engine, and needs no plugin in the docker command.
  DOCKER_BUILDKIT=0 docker build --quiet --network host --build-arg BASE=sandbox-browser-baseline-base \
    --tag sandbox-browser-baseline tests/bench/baseline
  close_route
} >&2

# A process namespace ends whatever a peer leaves running. Its shell reaps orphans.
mkdir -p out
in_engine unshare --pid --fork --kill-child --mount-proc bash -c 'bench "$@"; exit' bash \
  -peers "$peers/node_modules" -docs "$python_docs" "$@" | tee out/bench.md
