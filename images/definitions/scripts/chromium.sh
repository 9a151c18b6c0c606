#!/bin/sh
# Installs Chromium, a display, VNC, noVNC's files and fonts, and nothing that a sandbox never runs.
set -eu
work=$(mktemp -d)
cd "$work"

# Debian's packages pull in a desktop: GTK, Mesa with LLVM, Tk, Perl. An empty package stands in for it,
# which keeps dpkg's records true for scanners and for images built on this one.
mkdir -p no-desktop/DEBIAN
cat >no-desktop/DEBIAN/control <<CONTROL
Package: sandbox-browser-no-desktop
Version: 1
Architecture: all
Maintainer: sandbox-browser
Provides: libglx-mesa0, tk, x11-utils, xdg-desktop-portal-backend, xdg-utils
Description: stands in for desktop packages that a sandbox browser never uses
CONTROL
dpkg-deb --build no-desktop >/dev/null
dpkg --install no-desktop.deb

cat >/etc/dpkg/dpkg.cfg.d/sandbox-browser <<EXCLUDES
path-exclude=/usr/lib/chromium/libVkLayer_khronos_validation.so
path-exclude=/usr/share/icons/*
# One plain face for each script: fontconfig would otherwise fall back on an ornate one, and every start reads the list.
path-exclude=/usr/share/fonts/truetype/noto/Noto*
path-include=/usr/share/fonts/truetype/noto/NotoColorEmoji*
path-include=/usr/share/fonts/truetype/noto/NotoSans*
path-include=/usr/share/fonts/truetype/noto/NotoSerifTibetan*
path-exclude=/usr/share/fonts/truetype/noto/NotoSansDisplay*
path-exclude=/usr/share/fonts/truetype/noto/NotoSansSignWriting*
path-exclude=/usr/share/fonts/truetype/noto/NotoSansTifinagh[A-Z]*
EXCLUDES

# noVNC is static files, but its package depends on Python and Node.js.
apt-get update --error-on=any
apt-get -o APT::Sandbox::User=root download novnc
dpkg-deb --extract novnc_*.deb novnc
rm -rf novnc/usr/share/novnc/utils novnc/usr/share/novnc/vnc_auto.html
mv novnc/usr/share/novnc /usr/share/novnc
install -D -m 644 novnc/usr/share/doc/novnc/copyright /usr/share/doc/novnc/copyright

sh /build/install.sh ca-certificates chromium fonts-liberation fonts-noto-cjk fonts-noto-color-emoji fonts-noto-core x11vnc xvfb

install -m 644 /build/fonts.conf /etc/fonts/conf.d/59-sandbox-browser.conf

# Layers keep whole seconds only, and fontconfig compares nanoseconds: without this it would find its cache
# stale and scan every font again at each start.
find /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d @1700000000 {} +
fc-cache --really-force --system-only

# The mount point of a lasting profile, for any uid.
install -d -m 1777 /profile

# The builder turns this into labels. Debian dates a package's files by its changelog.
version=$(dpkg-query --show --showformat '${source:Upstream-Version}' chromium)
packaged=$(date --utc --reference /usr/lib/chromium/chromium +%Y-%m-%dT%H:%M:%SZ)
mkdir -p /usr/share/sandbox-browser
printf '{"version":"%s","date":"%s"}\n' "$version" "$packaged" >/usr/share/sandbox-browser/chromium.json

cd /
rm -rf "$work"
