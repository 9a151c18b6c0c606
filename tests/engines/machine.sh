# shellcheck shell=bash
# A machine of its own for containerd: network, mount and PID namespaces with no route out. All that runs in it ends
# with the script that sources this, and the real machine's mounts, firewall and sysctls stay as they were.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

die() { printf 'error: %s\n' "$*" >&2; exit 1; }

# await WHAT COMMAND... repeats a command until it succeeds, or shows the daemons' logs.
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}" >"$machine/await.log" 2>&1; do
    ((SECONDS < deadline)) || { tail -n 15 "$machine"/*.log >&2; die "$1 did not come up"; }
    sleep 0.2
  done
}

# enter_machine CGROUP ARGUMENT... runs the calling script again as PID 1 of the namespaces, and returns only there.
# CGROUP is where containerd puts its containers, which it leaves behind, empty.
enter_machine() {
  if (($$ == 1)); then
    furnish_machine
    return
  fi
  ((EUID == 0)) || die "these tests start containerd, which needs root"
  [[ ${SANDBOX_BROWSER_TEST_DOCKER:-} && ${SANDBOX_BROWSER_TEST_IMAGE:-} ]] ||
    die "these tests copy the sandbox image from a Docker engine: run them with make, or set SANDBOX_BROWSER_TEST_DOCKER and SANDBOX_BROWSER_TEST_IMAGE"
  cgroup=$1
  machine=$(mktemp -d)
  export machine
  trap leave_machine EXIT
  trap 'exit 130' INT TERM
  # shellcheck disable=SC2086
  docker --host "$SANDBOX_BROWSER_TEST_DOCKER" save --output "$machine/images.tar" "$SANDBOX_BROWSER_TEST_IMAGE" ${extra_images:-}
  setpriv --pdeathsig KILL unshare --net --mount --pid --mount-proc --fork --kill-child "$0" "${@:2}" &
  machine_pid=$!
  local status=0
  wait "$machine_pid" || status=$?
  machine_pid=
  exit "$status"
}

leave_machine() {
  [[ -z ${machine_pid:-} ]] || { kill -KILL "$machine_pid"; wait "$machine_pid" || true; }
  find /sys/fs/cgroup/{,*/}"$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || true
  rm -rf "$machine"
}

furnish_machine() {
  ip link set lo up
  for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
  # unshare has cut these mounts off from the real machine's, so they are shared only in here.
  mount --make-rshared /
  # No namespace covers these settings.
  for dir in /proc/sys/{vm,kernel,fs}; do mount --bind -o ro "$dir" "$dir"; done
}

# start_containerd NAMESPACE reads the rest of its configuration from stdin, and imports the images.
start_containerd() {
  { printf 'version = 2\nroot = "%s"\n' "$machine/containerd"; cat; printf '[plugins."io.containerd.internal.v1.opt"]\npath = "%s"\n' "$machine/opt"; } >"$machine/containerd.toml"
  containerd --config "$machine/containerd.toml" >"$machine/containerd.log" 2>&1 &
  await containerd ctr version
  ctr --namespace "$1" images import "$machine/images.tar" >/dev/null
  rm "$machine/images.tar"
}
