# An AppArmor 4 profile for sandboxes, where the engine's own refuses the user namespaces that Chromium's sandbox needs.
# It closes what the engines' profiles close.
abi <abi/4.0>,
include <tunables/global>

profile sandbox-browser flags=(attach_disconnected,mediate_deleted) {
  userns,
  # The container has no capability. These count only inside such a namespace.
  capability,
  file,
  network,
  unix,

  signal (receive) peer={unconfined,runc,crun,podman,dockerd},
  signal peer=sandbox-browser,
  ptrace peer=sandbox-browser,
  # crun stacks this profile on its own, which then changes with each program that the machine has one for.
  signal peer=*//&sandbox-browser,
  ptrace peer=*//&sandbox-browser,

  deny mount,
  # A seccomp filter cannot see the family that socketcall asks for.
  deny network alg,
  deny network vsock,
  # Of /proc, only a process's own folder may be written.
  deny @{PROC}/[^1-9]** w,
  deny @{PROC}/{kcore,sysrq-trigger} rwklx,
  deny /sys/** wklx,
  deny /sys/{firmware,kernel/security,devices/virtual/powercap}/** r,
}
