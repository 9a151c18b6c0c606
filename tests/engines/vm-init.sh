#!/bin/bash
# Runs in the machine of vm.sh, which systemd turns off afterwards. It starts each engine as its packages would.
# shellcheck disable=SC2154
exec >/dev/ttyS1 2>&1
set -euo pipefail
[[ $0 == /mnt/vm-init.sh ]] || { echo "this runs only in the virtual machine"; exit 1; }
# shellcheck disable=SC1091
. /mnt/plan
export SYSTEMD_COLORS=0
trap 'journalctl --no-pager --lines 20' ERR

# Docker and containerd are those of the other machines. Podman, runc and crun are Debian 13's.
ln -s /mnt/sid/usr/{bin,sbin}/* /mnt/sid/usr/share/docker.io/contrib/dockerd-rootless.sh /mnt/programs/{sandbox-browser*,installed.test} /usr/local/bin
ip address add 203.0.113.1/32 dev lo
systemctl start basic.target apparmor dbus systemd-logind systemd-user-sessions
echo "Linux $(uname -r), with $(stat -fc %T /sys/fs/cgroup) and the security modules $(cat /sys/kernel/security/lsm)"
[[ -e /sys/fs/cgroup/cgroup.controllers && $(cat /sys/module/apparmor/parameters/enabled) == Y ]]

mkdir -p /run/user/0 /etc/containers/containers.conf.d
# pasta copies a network card's settings, and there is none.
printf '[network]\ndefault_rootless_network_cmd = "slirp4netns"\n' >/etc/containers/containers.conf.d/no-card.conf

as_user() {
  setpriv --reuid "$user" --regid "$user" --clear-groups env --ignore-environment HOME=/home/tester XDG_RUNTIME_DIR="/run/user/$user" \
    PATH=/usr/local/bin:/usr/sbin:/usr/bin SANDBOX_BROWSER_CRLSET_URL=off SANDBOX_BROWSER_TEST_VM=1 SANDBOX_BROWSER_TEST_INSTALLED="$engine" "$@"
}

# lend FOLDER PLACE gives the engine its images. Podman's record of containers is that of another version.
lend() {
  rm -rf "/mnt/data/${engine/containerd/docker}/$1"/{,containers/}storage/{db.sql,libpod}
  install -d -o "$user" -g "$user" "$(dirname "$2")" "$2"
  mount --bind "/mnt/data/${engine/containerd/docker}/$1" "$2"
}

daemon() { as_user systemd-run "$manager" --quiet --collect --unit engine -p Type=notify -p NotifyAccess=all -p Delegate=yes -p TimeoutStartSec=600 "$@"; }

failed=()
for engine in "${engines[@]}"; do
  echo "==> Starting $engine in the virtual machine"
  user=0 manager=--system units=(engine)
  if [[ $engine == rootless-* ]]; then
    user=$tester manager=--user
    systemctl start "user@$user"
    lend share /home/tester/.local/share
  fi
  case $engine in
  docker) lend docker /var/lib/docker && daemon dockerd --feature containerd-snapshotter ;;
  containerd) units+=(firewalld) && systemctl start firewalld && lend containerd /var/lib/containerd && daemon containerd ;;
  rootless-docker) daemon dockerd-rootless.sh ;;
  podman) lend containers /var/lib/containers ;;&
  *podman) units=(podman.socket podman) && as_user systemctl "$manager" start podman.socket ;;
  esac
  # A test loads our profile where it is told to. The rootless engines keep what they find, which must not trouble them.
  [[ $user != 0 || ! -e /etc/apparmor.d/sandbox-browser ]] || { apparmor_parser -R /etc/apparmor.d/sandbox-browser && rm /etc/apparmor.d/sandbox-browser; }
  as_user installed.test -test.v -test.timeout 60m "${flags[@]}" || { failed+=("$engine"); journalctl --no-pager --lines 20; }
  as_user systemctl "$manager" stop "${units[@]}"
  rm -rf /run/docker.sock /run/podman/podman.sock "/run/user/$user"/{docker.sock,podman/podman.sock} /tmp/openclaw*
done
dmesg | grep -F 'apparmor="DENIED"' | tail -n 20 || true
# Chromium outlives a refused signal, so no test would notice one.
[[ $(dmesg) != *'profile="sandbox-browser" pid='* ]] || failed+=("our AppArmor profile, which refused something")
((${#failed[@]})) && echo "Failed in the virtual machine: ${failed[*]}" || echo "All passed in the virtual machine"
