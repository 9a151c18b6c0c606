#!/usr/bin/env bash
# Builds the image, starts a sandbox, and searches Python's documentation in it, or the page at URL.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

url=${URL:-}
[[ -z $url || $url =~ ^https?://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+)([:/?#].*)?$ ]] || die "URL must look like https://example.com/page"
host=${BASH_REMATCH[1]:-} rest=${BASH_REMATCH[2]:-}
[[ -n $url ]] || need_python_docs
build_commands sandbox-browser

if docker version >/dev/null 2>&1; then
  say "Using your Docker engine"
  beside_engine=(env)
  build_commands sandbox-browser-setup
  if ! sandbox-browser-setup; then
    say "Trying again with a base made from Debian's packages"
    need mmdebstrap=mmdebstrap
    sandbox-browser-setup --bootstrap --network host
  fi
else
  start_engine
  beside_engine=(in_engine)
  build_images browser
  if [[ -n $url ]]; then
    open_route
    if [[ $host == localhost || $host == 127.0.0.1 ]]; then
      host=$slirp_host url=${url%%://*}://$slirp_host$rest
    fi
  fi
fi

network=sandbox-browser-demo
on_exit "docker network rm $network >/dev/null 2>&1"
if [[ -z $url ]]; then
  # The sandbox reaches this machine at its network's gateway.
  docker network inspect $network >/dev/null 2>&1 || docker network create $network >/dev/null
  host=$(docker network inspect --format '{{(index .IPAM.Config 0).Gateway}}' $network)
  go build -o "$scratch/fileserver" ./tests/fileserver
  "${beside_engine[@]}" "$scratch/fileserver" "$host" "$python_docs" "$scratch/fileserver.txt" &
  wait_until 30 test -s "$scratch/fileserver.txt" || die "could not serve $python_docs at $host. Give a page: make demo URL=https://example.com"
  read -r server_pid url <"$scratch/fileserver.txt"
  on_exit "end_process $server_pid"
fi

# Settings and ports of its own keep the demo apart from a service that you may be running.
export OPENCLAW_STATE_DIR=$scratch/state OPENCLAW_CONFIG_PATH=$scratch/state/sandbox-browser.json5 OPENCLAW_GATEWAY_PORT=28789
mkdir "$OPENCLAW_STATE_DIR"
cat >"$OPENCLAW_CONFIG_PATH" <<SETTINGS
{
  // Private addresses are refused unless they are named.
  browser: {ssrfPolicy: {allowedHostnames: ["${host//[\[\]]/}"]}},
  agents: {defaults: {sandbox: {browser: {network: "$network"}}}},
  service: {files: {dir: "$scratch/files"}},
}
SETTINGS

quietly() { "${beside_engine[@]}" sandbox-browser --target sandbox "$@"; }
browser() {
  printf '\n$ sandbox-browser --target sandbox %s\n' "$*"
  quietly "$@"
}
# ref_of PATTERN prints the ref on the first line of its input that matches.
ref_of() { sed -En "/$1/{s/.*\[ref=([a-z0-9]+)\].*/\1/p;q}"; }
on_exit '{ quietly sandbox rm --all; quietly service stop; } >/dev/null 2>&1'

browser open "$url"
controls=$(quietly snapshot --interactive 2>&1) || die "$controls"
field=$(ref_of '- (searchbox|textbox|combobox) .*[Ss]earch|- searchbox' <<<"$controls")
button=$(sed -n "/\[ref=$field\]/,\$p" <<<"$controls" | sed -n 2,3p | ref_of '- button')
if [[ -n $field && -n $button ]]; then
  browser type "$field" "${QUERY:-dataclass}"
  browser click "$button"
elif [[ -n $field ]]; then
  browser type "$field" "${QUERY:-dataclass}" --submit
elif [[ -n ${URL:-} ]]; then
  say "This page has no search field"
else
  die "no search field in: $controls"
fi
[[ -n ${URL:-} ]] || browser wait --text "Search finished"
browser snapshot --max-chars 3000

picture=$(quietly --json screenshot | sed -En 's/.*"path": ?"([^"]*)".*/\1/p')
mkdir -p out
cp "$picture" out/demo.png
say "Saved a screenshot as out/demo.png"
