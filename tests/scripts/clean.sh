#!/usr/bin/env bash
# Removes what the other scripts built and cached.
. "$(dirname "$0")/lib.sh"

if [[ -e $cache/engine.lock ]]; then
  flock --nonblock "$cache/engine.lock" true || die "another run is using $cache"
fi
say "Removing bin, dist, out and what is cached in $cache"
rm -rf bin dist out "${cache:?}"/{bin,engine,engine.lock,kubernetes-*,node24,peers}
