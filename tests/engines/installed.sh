# shellcheck shell=bash disable=SC2154
# Runs an engine as its users have it installed: with its usual folders and sockets, and no DOCKER_HOST. Each gets a
# machine of its own, made of network, mount and PID namespaces with no route out. Source lib.sh and engine.sh first.

# Each engine's images are kept here between runs, beside the programs that a machine sees under /mnt.
engines_dir=$cache/engines
programs=$scratch/programs
# The account that runs the rootless engines exists only in their machines.
tester=2000

# unpack SUITE DIR PACKAGE... puts Debian's packages into a folder, and leaves those of this machine as they are.
unpack() {
  local apt=$scratch/apt-$1 deb
  mkdir -p "$apt/lists/partial" "$2.partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $1 main" >"$apt/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$apt/lists"
    -o "Dir::Cache=$apt" -o Dir::State::Status=/dev/null -o APT::Sandbox::User=root)
  say "Unpacking ${*:3} from Debian's $1 into $2"
  (cd "$apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" download "${@:3}")
  for deb in "$apt"/*.deb; do dpkg-deb --extract "$deb" "$2.partial"; done
  mv "$2.partial" "$2"
}

need_engines() {
  # shellcheck disable=SC2016
  ((EUID == 0)) || die 'these engines need root. Run the same make command under: sudo env "PATH=$PATH"'
  need iptables=iptables ip=iproute2 slirp4netns=slirp4netns mmdebstrap=mmdebstrap curl=curl runc=runc \
    /usr/lib/cni/bridge=containernetworking-plugins
  need_conda "$cache/podman" podman=5
  [[ -d $engines_dir/sid ]] || unpack sid "$engines_dir/sid" docker.io containerd rootlesskit
  [[ -d $engines_dir/helpers ]] || unpack bookworm "$engines_dir/helpers" uidmap aardvark-dns
}

# compile_programs fills $programs. The builder carries its entrypoint, as a release's does, so a machine needs no Go.
compile_programs() {
  say "Compiling the commands and the tests"
  local prebuilt
  prebuilt=images/definitions/prebuilt/sandbox-browser-entrypoint-$(go env GOARCH).gz
  go build -ldflags='-s -w' -o "$scratch/entrypoint" ./cmd/sandbox-browser-entrypoint
  gzip -1 --force --no-name "$scratch/entrypoint"
  echo "{\"Replace\": {\"$prebuilt\": \"$scratch/entrypoint.gz\"}}" >"$scratch/overlay.json"
  go build -ldflags='-s -w' -overlay "$scratch/overlay.json" -o "$programs/" ./cmd/sandbox-browser ./cmd/sandbox-browser-setup
  go test -c -ldflags='-s -w' -vet=off -tags integration,engines -o "$programs/" ./tests/engines/installed
  cp -p "$engines_dir"/helpers/usr/{bin/new?idmap,lib/podman/aardvark-dns} "$programs"
  chmod -R a+rX "$programs"
}

# start_machine NAME sets $engine_pid, by which open_route finds the network.
start_machine() {
  mkdir -p "$engines_dir/$1" "$programs"
  exec {engine_lock}>"$engines_dir/$1.lock"
  flock --nonblock "$engine_lock" || { say "Waiting for another run to finish with $engines_dir/$1"; flock "$engine_lock"; }
  machine_user=0
  [[ $1 != rootless-* ]] || machine_user=$tester
  rm -f "$scratch/furnished"
  setpriv --pdeathsig KILL unshare --net --mount --pid --mount-proc --fork --kill-child \
    tests/engines/installed-init.sh "$machine_user" "$scratch" "$slirp_dns" \
    "$engines_dir/$1" "$engines_dir/sid" "$cache/podman" "$programs" &
  engine_pid=$!
  wait_until 60 test -e "$scratch/furnished" || die "the machine for $1 did not start"
}

stop_machine() {
  [[ -n ${engine_pid:-} ]] || return 0
  close_route
  kill -KILL "$engine_pid"
  wait "$engine_pid" 2>/dev/null || true
  engine_pid=
  # This returns when the last of the machine's processes has gone.
  exec {engine_lock}>&-
  find /sys/fs/cgroup/{,*/}{sandbox-browser,sandbox-browser-engines,libpod_parent} -depth -type d -exec rmdir {} + 2>/dev/null || true
}

# on_machine COMMAND... runs as the user of the machine's engine.
on_machine() {
  local ns=/proc/$engine_pid/ns
  nsenter --net="$ns/net" --mount="$ns/mnt" --pid="$ns/pid_for_children" --wd=/ \
    setpriv --reuid "$machine_user" --regid "$machine_user" --clear-groups env --ignore-environment \
    HOME=/home/tester XDG_RUNTIME_DIR="/run/user/$machine_user" SANDBOX_BROWSER_CRLSET_URL=off SANDBOX_BROWSER_TEST_INSTALLED="$installed" \
    CONTAINERS_CONF=/etc/containers/containers.conf \
    PATH=/mnt/programs:/mnt/sid/usr/sbin:/mnt/sid/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin:/mnt/podman/bin "$@" {engine_lock}>&-
}

# serve SOCKET COMMAND... starts a daemon on the machine, and waits for its socket.
serve() {
  on_machine "${@:2}" >"$scratch/daemon.log" 2>&1 &
  wait_until 60 on_machine test -S "$1" || { tail -n 20 "$scratch/daemon.log" >&2; die "$2 did not start"; }
}

# serve_api SOCKET COMMAND... also waits until Docker's API answers there.
serve_api() {
  serve "$@"
  wait_until 60 on_machine curl --fail --max-time 60 --unix-socket "$1" http://engine/version ||
    { tail -n 20 "$scratch/daemon.log" >&2; die "$2 does not answer"; }
}

# start_installed ENGINE starts a machine with that engine on it.
start_installed() {
  say "Starting $1"
  installed=$1
  # A machine with containerd builds with Docker's BuildKit.
  start_machine "${1/containerd/docker}"
  local own=/run/user/$tester
  case $1 in
  docker | containerd) serve_api /run/docker.sock dockerd --feature containerd-snapshotter --cgroup-parent /sandbox-browser-engines --exec-opt native.cgroupdriver=cgroupfs ;;&
  containerd) serve /run/containerd/containerd.sock containerd ;;
  rootless-docker) serve_api "$own/docker.sock" env DOCKERD_ROOTLESS_ROOTLESSKIT_FLAGS=--cidr=10.0.3.0/24 /mnt/sid/usr/share/docker.io/contrib/dockerd-rootless.sh ;;
  podman) serve_api /run/podman/podman.sock podman system service --time 0 ;;
  rootless-podman) serve_api "$own/podman/podman.sock" podman system service --time 0 ;;
  esac
}

# build_on_machine lends the machine a route for as long as the builder runs.
build_on_machine() {
  rm -f "$scratch/route-ready"
  open_route
  local status=0 destination=()
  [[ $installed != containerd ]] || destination=(--containerd /run/containerd/containerd.sock)
  on_machine sandbox-browser-setup --bootstrap --network host "${destination[@]}" || status=$?
  close_route
  return "$status"
}
