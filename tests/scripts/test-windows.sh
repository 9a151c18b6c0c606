#!/usr/bin/env bash
# Runs tests/systems and the Windows command under Wine, in a network that has only loopback. ARGS are flags of a test
# binary, as in -test.run=Token. The browser is a Linux Chromium: see tests/systems/standin.
. "$(dirname "$0")/lib.sh"

((EUID == 0)) || die "Wine runs in namespaces of its own, which need root"
[[ $(uname -sm) == "Linux x86_64" ]] || die "this needs Linux on amd64"
need mmdebstrap=mmdebstrap ip=iproute2 /usr/lib/chromium/chromium=chromium

# Go needs Wine 9 or later. Debian 13 has 10, which needs that system's libc, so it gets a root of its own.
root=$cache/wine
if [[ ! -d $root ]]; then
  say "Installing Wine from Debian 13 into $root"
  rm -rf "$root.partial"
  mmdebstrap --quiet --variant=essential --include=wine,wine64 --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$root.partial"
  mv "$root.partial" "$root"
fi

say "Compiling for Windows (minutes, the first time)"
export GOARCH=amd64
GOOS=windows go build -o "$scratch/" ./cmd/sandbox-browser ./tests/systems/standin
GOOS=windows go test -c -vet=off -tags systems,wine -o "$scratch/systems.exe" ./tests/systems
go build -o "$scratch/" ./tests/systems/standin

# It runs as the first process of its namespaces, so Wine and the browsers end with it, and its mounts go.
inside() {
  ip link set lo up
  export LANG=C.UTF-8 WINEDEBUG=-all WINEPREFIX=/prefix WINEDLLOVERRIDES='mscoree,mshtml='
  mkdir -p "$scratch"/{temp,small,home}
  mount -t tmpfs -o size=1m tmpfs "$scratch/small"
  mount -t tmpfs tmpfs "$root/tmp"
  mkdir -p "$root$scratch"
  mount --rbind "$scratch" "$root$scratch"
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
  HOME=$scratch/home "$scratch/standin" /usr/lib/chromium/chromium &

  unset TMPDIR # Debian's Wine aborts if it is set.
  wine() { HOME=/root chroot "$root" wine "$@"; }
  wine --version
  HOME=/root chroot "$root" sh -c 'mkdir -p /prefix && wineserver --persistent'
  # Wine's own services inherit these streams, and would keep a pipe open.
  wine wineboot >"$scratch/wineboot.log" 2>&1 || { cat "$scratch/wineboot.log" >&2; return 1; }
  install -D "$scratch/standin.exe" "$root/prefix/drive_c/Program Files/Google/Chrome/Application/chrome.exe"
  local z=Z:${scratch//\//\\}
  # The tests' files go where the browser sees them too.
  wine reg add 'HKCU\Environment' /v TMP /d "$z\\temp" /f >/dev/null
  SANDBOX_BROWSER_TEST_BINARY=$z\\sandbox-browser.exe SANDBOX_BROWSER_TEST_SMALL_DISK=$z\\small \
    wine "$z\\systems.exe" -test.v -test.timeout=20m "$@" 2>&1 </dev/null | sed -u '/^=== /d'
}
export root scratch
unshare --net --mount --pid --fork --kill-child --mount-proc bash -euo pipefail -c "$(declare -f inside); inside \"\$@\"" bash "$@"
