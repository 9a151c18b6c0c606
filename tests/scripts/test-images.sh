#!/usr/bin/env bash
# Tests the builds that need Debian's mirror: base, common, --refresh, and buildkitd, containerd and a registry.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

need containerd=containerd ctr=containerd runc=runc
say "Compiling buildkitd into $cache/bin"
(cd tests/tools && go build -o "$cache/bin/" github.com/moby/buildkit/cmd/buildkitd)
if ! command -v docker-registry >/dev/null; then
  # Installing the package would start a registry that anybody could reach.
  say "Unpacking Debian's docker-registry into $cache/bin"
  (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download docker-registry && dpkg-deb --extract docker-registry_*.deb registry)
  cp "$scratch/registry/usr/bin/docker-registry" "$cache/bin"
fi

start_engine
build_images controller
SANDBOX_BROWSER_TEST_ROOTFS=$(bootstrapped_base)
export SANDBOX_BROWSER_TEST_ROOTFS
open_route
go_test -tags integration,images -run 'BaseAndCommon|Refresh|ImagesGetThere|BothArchitectures|OldBuildKit' "$@" ./tests/images
