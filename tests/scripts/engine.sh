# shellcheck shell=bash disable=SC2154
# A private Docker engine in a network namespace of its own. Source lib.sh first.
#
# It touches neither the machine's firewall nor another engine's bridge. It has no route out, except between
# open_route and close_route, when slirp4netns lends it the machine's network.

# The addresses under which slirp4netns offers the machine's loopback and its name server.
slirp_host=10.0.2.2 slirp_dns=10.0.2.3

browser_image=openclaw-sandbox-browser:bookworm-slim
controller_image=sandbox-browser-controller:latest

start_engine() {
  [[ $(uname) == Linux ]] || die "a private Docker engine needs Linux"
  need dockerd=docker.io docker=docker.io iptables=iptables ip=iproute2 slirp4netns=slirp4netns \
    mmdebstrap=mmdebstrap /etc/ssl/certs/ca-certificates.crt=ca-certificates
  # shellcheck disable=SC2016
  ((EUID == 0)) || die 'a private Docker engine needs root. Run the same make command under: sudo env "PATH=$PATH"'

  exec {engine_lock}>"$cache/engine.lock"
  flock --nonblock "$engine_lock" || { say "Waiting for another run to finish with $cache/engine"; flock "$engine_lock"; }

  say "Starting a private Docker engine"
  export DOCKER_HOST=unix://$scratch/docker.sock
  unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_TLS DOCKER_CERT_PATH
  echo '{}' >"$scratch/daemon.json"
  # Without systemd, all containers under /docker together would get one process's share of a busy machine.
  local cgroup_parent=/
  [[ ! -d /run/systemd/system ]] || cgroup_parent=
  # Its own session keeps Ctrl-C from it, so that it is still there to remove its containers. If this script is killed,
  # the parent-death signal ends it.
  # With IPv6, each container would add an address here, at which a browser beside it drops the connections it is opening.
  setsid setpriv --pdeathsig TERM unshare --net sh -c \
    'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; ip link set lo up && exec dockerd "$@"' sh \
    --config-file "$scratch/daemon.json" --host "$DOCKER_HOST" --pidfile "$scratch/docker.pid" \
    --data-root "$cache/engine" --exec-root "$scratch/exec" --dns "$slirp_dns" --cgroup-parent "$cgroup_parent" \
    --containerd-namespace sandbox-browser-tests --containerd-plugins-namespace sandbox-browser-tests-plugins \
    --default-address-pool base=172.20.0.0/14,size=24 >"$scratch/dockerd.log" 2>&1 &
  engine_pid=$!
  on_exit stop_engine
  wait_until 120 engine_settled || true
  docker version >/dev/null 2>&1 || { tail -n 20 "$scratch/dockerd.log" >&2; die "the private Docker engine did not start"; }
  empty_engine
}

engine_settled() { has_ended "$engine_pid" || docker version; }

# Only images and the build cache outlast a run.
empty_engine() {
  docker ps --all --quiet | xargs --no-run-if-empty docker rm --force --volumes
  docker volume ls --quiet | xargs --no-run-if-empty docker volume rm --force
  docker network prune --force
  docker image prune --force
} >/dev/null

stop_engine() {
  [[ -n $engine_pid ]] || return 0
  close_route
  empty_engine 2>/dev/null
  end_process "$engine_pid"
  engine_pid=
  # The engine leaves this mounted after a container has used its host network.
  umount "$scratch/exec/netns/default" 2>/dev/null || true
}

open_route() {
  slirp4netns --configure --mtu 65520 --ready-fd 3 "$engine_pid" tap0 3>"$scratch/route-ready" >"$scratch/slirp.log" 2>&1 {engine_lock}>&- &
  route_pid=$!
  wait_until 30 test -s "$scratch/route-ready" || { cat "$scratch/slirp.log" >&2; die "slirp4netns did not start"; }
}

close_route() {
  [[ -z ${route_pid:-} ]] || end_process "$route_pid"
  route_pid=
}

# in_engine COMMAND... runs where published ports and bridge addresses are reachable.
in_engine() { nsenter --net="/proc/$engine_pid/ns/net" "$@" {engine_lock}>&-; }

# build_images IMAGE... builds on the private engine, with no image registry.
build_images() {
  build_commands sandbox-browser-setup
  open_route
  local image
  for image in "$@"; do
    say "Building the $image image"
    sandbox-browser-setup "$image" --bootstrap --network host
  done
  close_route
  export SANDBOX_BROWSER_TEST_DOCKER=$DOCKER_HOST SANDBOX_BROWSER_TEST_IMAGE=$browser_image
  export SANDBOX_BROWSER_TEST_CONTROLLER_IMAGE=$controller_image
}

# go_test ARGUMENT... runs tests beside the engine. It prints a line for each, and at the end what the failed ones said.
go_test() {
  go mod download
  # What the tests compile for themselves does not inherit $race. A race build would sleep for a second as it exits.
  in_engine env GOPROXY=off GORACE=atexit_sleep_ms=0 "${race[@]}" go test -exec "env CGO_ENABLED=0 'GOFLAGS=$GOFLAGS'" \
    -tags integration -v -count=1 -vet=off -timeout=60m "$@" | tee "$scratch/tests.log" | sed -u '/^ *=== /d; /\[no test files\]$/d' && return
  say "What failed"
  awk -f tests/scripts/failures.awk "$scratch/tests.log"
  return 1
}

# bootstrapped_base prints the path of the Debian system that --bootstrap made.
bootstrapped_base() {
  echo "${XDG_CACHE_HOME:-$HOME/.cache}/sandbox-browser/bookworm-v1-$(go env GOARCH).tar"
}
