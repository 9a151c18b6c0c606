#!/usr/bin/env bash
# Runs the unit and integration tests under the race detector, beside a private engine with no route out.
# Arguments go to `go test`. RACE=0 leaves the detector out.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

need_python_docs
need_apps
need chromium=chromium Xvfb=xvfb xwd=x11-apps xdotool=xdotool setxkbmap=x11-xkb-utils firefox-esr=firefox-esr git=git curl=curl openssl=openssl node=nodejs npm=npm \
  containerd=containerd docker-compose=docker-compose /usr/lib/cni/bridge=containernetworking-plugins \
  certutil=libnss3-tools pdftotext=poppler-utils gnome-keyring-daemon=gnome-keyring dbus-run-session=dbus secret-tool=libsecret-tools \
  /usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc=fonts-noto-cjk \
  /usr/share/fonts/truetype/noto/NotoColorEmoji.ttf=fonts-noto-color-emoji \
  /usr/share/fonts/truetype/liberation=fonts-liberation \
  /usr/share/debian-reference/index.zh-cn.html=debian-reference-zh-cn \
  /usr/share/debian-reference/index.ja.html=debian-reference-ja \
  /usr/share/nodejs/react=node-react /usr/share/nodejs/react-dom=node-react-dom \
  /usr/share/javascript/jquery=libjs-jquery /usr/share/javascript/jquery-ui=libjs-jquery-ui \
  /usr/share/javascript/codemirror=libjs-codemirror

if [[ ! -d tests/faces/mcpclient/node_modules ]]; then
  say "Installing the MCP client of tests/faces/mcpclient from npm"
  (cd tests/faces/mcpclient && npm install --ignore-scripts --no-package-lock --no-audit --no-fund)
fi

# It would distort a benchmark.
[[ $* == *-bench* ]] || use_race_detector
start_engine
build_images browser controller
say "Running the tests"
go_test "${@:-./...}"
