# shellcheck shell=bash disable=SC2154
# A virtual machine with Debian 13's kernel and systemd, for what namespaces cannot give: cgroup v2, AppArmor, firewalld and
# macvlan. It has no network card. Its processor is emulated, so it takes each engine's images ready-made. Source installed.sh first.

vm_dir=$engines_dir/vm

need_vm() {
  [[ $(uname -m) == x86_64 ]] || die "the virtual machine runs this machine's programs, and is an x86-64 one"
  need mke2fs=e2fsprogs
  [[ ! -e $vm_dir/system.ext4 ]] || return 0
  say "Installing Debian 13 and QEMU into $vm_dir"
  rm -rf "$vm_dir"
  mkdir -p "$vm_dir"
  # shellcheck disable=SC2016
  mmdebstrap --variant=apt --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' --dpkgopt=force-unsafe-io \
    --include=linux-image-cloud-amd64,systemd-sysv,udev,libpam-systemd,dbus-user-session,apparmor,kmod,zstd \
    --include=iproute2,iptables,nftables,firewalld,runc,containernetworking-plugins,slirp4netns,uidmap,podman,crun,aardvark-dns,passt \
    --customize-hook='chroot "$1" useradd --uid '"$tester"' --create-home tester' \
    --customize-hook='echo tester:200000:65536 | tee "$1/etc/subuid" >"$1/etc/subgid"' \
    --customize-hook=': >"$1/etc/resolv.conf"' \
    trixie "$vm_dir/root"
  # QEMU has a system of its own too, with the libraries that it needs.
  mmdebstrap --variant=extract --include=qemu-system-x86 trixie "$vm_dir/qemu"
  cp -L "$vm_dir"/root/{vmlinuz,initrd.img} "$vm_dir"
  mke2fs -q -t ext4 -d "$vm_dir/root" "$vm_dir/system.partial" 4G
  rm -rf "$vm_dir/root"
  mv "$vm_dir/system.partial" "$vm_dir/system.ext4"
}

# pack_disk FILE ENGINE... holds what the machine sees under /mnt. The folders are lent, so that they are copied once.
pack_disk() {
  local lent=("$programs" programs "$engines_dir/sid" sid) engine
  for engine in "${@:2}"; do lent+=("$engines_dir/${engine/containerd/docker}" "data/${engine/containerd/docker}"); done
  cp tests/engines/vm-init.sh "$scratch/disk"
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'cd "$1"; file=$2; shift 2
    while (($#)); do mkdir -p "$2"; mount --bind "$1" "$2"; shift 2; done
    mke2fs -q -t ext4 -O ^has_journal -d . "$file" 16G' bash "$scratch/disk" "$1" "${lent[@]}"
}

# test_in_vm "ENGINE..." FLAG... boots once, and tests those engines in turn.
test_in_vm() {
  mkdir "$scratch/disk"
  { printf 'engines=(%s) tester=%s flags=(' "$1" "$tester"; printf '%q ' "${@:2}"; echo ')'; } >"$scratch/disk/plan"
  # shellcheck disable=SC2086
  pack_disk "$scratch/disk.ext4" $1
  say "Booting the virtual machine. Its console is in $vm_dir/console.log"
  local kernel_line=(root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off fsck.mode=skip systemd.mask=ldconfig.service
    systemd.default_device_timeout_sec=600 systemd.default_timeout_start_sec=600 systemd.mount-extra=/dev/vdb:/mnt systemd.run=/mnt/vm-init.sh)
  local qemu=$vm_dir/qemu/usr
  local libraries=$qemu/lib/x86_64-linux-gnu
  QEMU_MODULE_DIR=$libraries/qemu setpriv --pdeathsig KILL unshare --net "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$qemu/bin/qemu-system-x86_64" -L "$qemu/share/qemu" -L "$qemu/share/seabios" -nodefaults -display none -no-reboot \
    -machine q35 -accel tcg -cpu Westmere -smp 2 -m 4G -kernel "$vm_dir/vmlinuz" -initrd "$vm_dir/initrd.img" \
    -drive "file=$vm_dir/system.ext4,format=raw,if=virtio,snapshot=on" -drive "file=$scratch/disk.ext4,format=raw,if=virtio,cache=unsafe" \
    -serial "file:$vm_dir/console.log" -serial stdio -append "${kernel_line[*]}" </dev/null |
    sed -u 's/\r$//; /^=== /d' | tee "$scratch/vm.log"
  grep -qx 'All passed in the virtual machine' "$scratch/vm.log" || die "the tests failed in the virtual machine"
}
