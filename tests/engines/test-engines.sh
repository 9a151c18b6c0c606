#!/usr/bin/env bash
# Builds the image on each of today's engines, and runs the conformance suite and the commands there.
# Arguments are engines, and then flags for the tests, as in: podman docker -test.run Conformance.
# With the word vm first, the engines run in a virtual machine with cgroup v2 and AppArmor, for the tests that those bear on.
. "$(dirname "$0")/../scripts/lib.sh"
. tests/scripts/engine.sh
. tests/engines/installed.sh
. tests/engines/vm.sh

all=(docker containerd rootless-docker podman rootless-podman)
chosen=() failed=() in_vm=
[[ ${1:-} != vm ]] || { in_vm=1 && shift; }
while [[ $# -gt 0 && $1 != -* ]]; do
  [[ " ${all[*]} " == *" $1 "* ]] || die "there is no engine $1: choose from ${all[*]}"
  chosen+=("$1")
  shift
done
((${#chosen[@]})) || chosen=("${all[@]}")

need_engines
[[ ! $in_vm ]] || need_vm
compile_programs
on_exit stop_machine
for engine in "${chosen[@]}"; do
  start_installed "$engine"
  build_on_machine
  [[ $in_vm ]] || on_machine installed.test -test.v -test.timeout 30m "$@" | sed -u '/^=== /d' || failed+=("$engine")
  stop_machine
done
[[ ! $in_vm ]] || test_in_vm "${chosen[*]}" -test.run 'TestTheCommand|TestConformance/(IsHardened|OutOfMemory)' "$@"
((${#failed[@]} == 0)) || die "the tests failed on: ${failed[*]}"
say "The tests passed on: ${chosen[*]}"
