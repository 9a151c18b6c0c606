#!/usr/bin/env bash
# The first process of a machine of installed.sh. It lays out what an engine's packages would, and then reaps orphans.
. "$(dirname "$0")/machine.sh"
(($$ == 1)) || die "this runs only in the namespaces that installed.sh makes"
user=$1 signals=$2 name_server=$3 data=$4 sid=$5 podman=$6 programs=$7

lend() { mkdir -p "$2" && mount --bind "$1" "$2"; }

mount -t tmpfs -o mode=755 tmpfs /mnt
for name in signals data sid podman programs; do lend "${!name}" "/mnt/$name"; done
# A user namespace may mount a /proc only while there is one with nothing hidden, and furnish_machine hides parts.
mkdir /mnt/proc
mount -t proc proc /mnt/proc
furnish_machine
ip address add 203.0.113.1/32 dev lo
mount -t tmpfs -o mode=755 tmpfs /home
mount -t tmpfs tmpfs /var/tmp
mount -t tmpfs tmpfs /tmp

# These folders hold the images, and so outlast the machine.
lend_data() { install -d -o "$user" -g "$user" "/mnt/data/$1" && lend "/mnt/data/$1" "$2"; }
install -d -o "$user" -g "$user" /home/tester{,/.local} "/run/user/$user" "/run/user/$user/podman" /run/podman
lend_data cache /home/tester/.cache
lend_data share /home/tester/.local/share
for name in docker containerd containers; do lend_data "$name" "/var/lib/$name"; done

mkdir /mnt/{etc,etc-work}
mount -t overlay -o lowerdir=/etc,upperdir=/mnt/etc,workdir=/mnt/etc-work overlay /etc
rm -rf /etc/{resolv.conf,docker,containerd,containers}
echo "nameserver $name_server" >/etc/resolv.conf
mkdir /etc/containers
cp /mnt/podman/etc/containers/policy.json /etc/containers
# The machine has no systemd and no pasta, and its root may not be allowed to raise a limit.
files=$(ulimit -Hn) processes=$(ulimit -Hu)
cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = ["nofile=$files:$files", "nproc=${processes/unlimited/-1}:${processes/unlimited/-1}"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
helper_binaries_dir = ["/mnt/podman/lib/podman", "/mnt/podman/libexec/podman", "/mnt/podman/bin", "/mnt/programs"]
[network]
firewall_driver = "iptables"
default_rootless_network_cmd = "slirp4netns"
END
mkdir /etc/containerd
cat >/etc/containerd/config.toml <<END
version = 3
disabled_plugins = ["io.containerd.grpc.v1.cri"]
plugins."io.containerd.internal.v1.opt".path = "/var/lib/containerd-opt"
END

if ((user != 0)); then
  echo "tester:x:$user:$user::/home/tester:/bin/sh" >>/etc/passwd
  echo "tester:x:$user:" >>/etc/group
  echo tester:200000:65536 | tee /etc/subuid >/etc/subgid
  # As udev makes it.
  mount -t tmpfs -o mode=755 tmpfs /dev/net
  mknod -m 666 /dev/net/tun c 10 200
fi
# Podman keeps its locks here.
mount -t tmpfs tmpfs /dev/shm

touch /mnt/signals/furnished
while :; do
  sleep infinity &
  wait
done
