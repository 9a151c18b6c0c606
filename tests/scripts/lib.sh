# shellcheck shell=bash
# What every script here starts with: the checkout as working directory, and ways to install what is missing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Tools, peers and the private engine's images are kept here between runs. `make clean` removes it.
cache=${SANDBOX_BROWSER_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sandbox-browser-tests}
mkdir -p "$cache/bin"
export PATH=$PWD/bin:$cache/bin:$PATH:/usr/local/go/bin:/usr/sbin:/sbin

# The image builder compiles with these too, so that one build cache serves everything.
export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false'
# No test asks the real update server.
export SANDBOX_BROWSER_CRLSET_URL=off

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

command -v go >/dev/null || die "Go is not on PATH: install it from go.dev"

scratch=$(mktemp -d)
cleanups=()
# on_exit COMMAND runs when the script ends, however it ends. The last one added runs first.
on_exit() { cleanups=("$1" ${cleanups[@]+"${cleanups[@]}"}); }
run_cleanups() {
  trap '' INT TERM HUP PIPE
  for cleanup in "${cleanups[@]}"; do eval "$cleanup" || true; done
}
trap run_cleanups EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
on_exit 'rm -rf "$scratch"'

# need WHAT=PACKAGE... installs the Debian package of each command or absolute path that is missing.
need() {
  local pair what missing=()
  for pair in "$@"; do
    what=${pair%%=*}
    if [[ $what == /* && -e $what ]] || command -v "$what" >/dev/null; then continue; fi
    [[ " ${missing[*]-} " == *" ${pair#*=} "* ]] || missing+=("${pair#*=}")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || die "install your system's equivalents of these Debian packages: ${missing[*]}"
  ((EUID == 0)) || die "some packages are missing. Run: sudo apt-get install ${missing[*]}"
  say "Installing Debian packages: ${missing[*]}"
  apt-get update -qq
  # The documentation packages are test pages, and slim systems are set to leave documentation out.
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --reinstall --no-install-recommends \
    -o 'Dpkg::Options::=--path-include=/usr/share/doc/python3*' "${missing[@]}" >"$scratch/apt.log" 2>&1 ||
    { cat "$scratch/apt.log" >&2; die "apt-get could not install: ${missing[*]}"; }
}

# use_race_detector sets $race to the variables that make a go command use it, unless RACE=0. It needs cgo, which
# nothing that we ship is built with.
race=()
use_race_detector() {
  [[ ${RACE:-1} != 0 ]] || return 0
  need gcc=gcc /usr/include/stdio.h=libc6-dev
  say "Using the race detector, whose first build takes minutes. RACE=0 leaves it out"
  race=(CGO_ENABLED=1 "GOFLAGS=$GOFLAGS -race")
}

python_docs=/usr/share/doc/python3.11/html
need_python_docs() { need "$python_docs/index.html=python3.11-doc"; }

# need_conda DIR PACKAGE... installs programs from conda-forge.
need_conda() {
  local dir=$1
  shift
  [[ $(cat "$dir/installed.txt" 2>/dev/null) != "$*" ]] || return 0
  command -v micromamba >/dev/null || die "install micromamba, with which this script fetches: $*"
  say "Installing $* from conda-forge into $dir"
  rm -rf "$dir"
  micromamba create -q -y -p "$dir" -c conda-forge "$@"
  echo "$*" >"$dir/installed.txt"
  hash -r
}

# need_npm NAME installs the packages of tests/NAME/package.json into $cache/NAME, with the Node.js that they require.
need_npm() {
  PATH=$cache/node24/bin:$PATH
  node -e 'process.exit(parseInt(process.versions.node) >= 24 ? 0 : 1)' 2>/dev/null || need_conda "$cache/node24" nodejs=24
  cmp -s "tests/$1/package.json" "$cache/$1/installed.json" && return
  say "Installing the packages of tests/$1/package.json into $cache/$1"
  mkdir -p "$cache/$1"
  cp "tests/$1/package.json" "$cache/$1"
  (cd "$cache/$1" && npm install --ignore-scripts --no-package-lock --no-audit --no-fund && cp package.json installed.json)
}

peers=$cache/peers
need_peers() { need_npm peers; }

# check_types FILE... checks JavaScript by its JSDoc, or TypeScript.
check_types() {
  need_npm openclaw
  "$cache/openclaw/node_modules/.bin/tsc" --noEmit --strict --checkJs --skipLibCheck --module nodenext --target esnext --lib esnext \
    --typeRoots "$cache/openclaw/node_modules/@types" --types node "$@"
}

# need_apps installs the real apps and widgets. Tests find them with testbed.App.
need_apps() {
  need_npm apps
  need_conda "$cache/apps/conda" gitea=1.25 git jupyterlab=4.6
  export SANDBOX_BROWSER_TEST_APPS=$cache/apps
}

# build_commands NAME... compiles into bin/, which is on PATH.
build_commands() {
  say "Compiling $* (minutes, the first time)"
  go build -o bin/ "${@/#/./cmd/}"
}

# wait_until SECONDS COMMAND... fails if the command has not succeeded by then.
wait_until() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

# end_process PID asks, then insists.
end_process() {
  kill "$1" 2>/dev/null || return 0
  wait_until 60 has_ended "$1" || kill -KILL "$1"
}
