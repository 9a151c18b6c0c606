#!/usr/bin/env bash
# Builds the release archives, the npm packages and their checksums. VERSION, PLATFORMS and DIST override the defaults.
. "$(dirname "$0")/lib.sh"

need git=git
version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
dist=${DIST:-$PWD/dist}
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || die "VERSION=$version may hold only letters, digits and . _ + -"
[[ $platforms != *windows* ]] || need zip=zip
# With the commit's time on every file, one commit always gives the same archives.
stamp=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

compile() { go build -ldflags "-s -w -X $(go list -m)/internal/version.stamped=$version" "$@"; }

# licences prints the terms of Go and of every module in the commands, for GOOS and GOARCH.
licences() {
  echo "These programs hold code from the following projects."
  local name dir files
  {
    echo "Go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/sandbox-browser ./cmd/sandbox-browser-setup | sort -u
  } | while read -r name dir; do
    mapfile -t files < <(find "$dir/" -maxdepth 1 -type f -iregex '.*/\(licen[sc]e\|copying\|notice\|patents\)[^/]*' | sort)
    ((${#files[@]})) || die "$name has no licence file"
    printf '\n\n======== %s ========\n\n' "$name"
    cat "${files[@]}"
  done
}

# The released builder carries its entrypoints, so that it needs no Go. An overlay embeds them with the checkout untouched.
replacements=
for arch in amd64 arm64; do
  say "Compiling the entrypoint for linux/$arch"
  name=sandbox-browser-entrypoint-$arch
  GOOS=linux GOARCH=$arch compile -o "$scratch/$name" ./cmd/sandbox-browser-entrypoint
  gzip -9 --no-name "$scratch/$name"
  replacements+="${replacements:+,}\"images/definitions/prebuilt/$name.gz\": \"$scratch/$name.gz\""
done
echo "{\"Replace\": {$replacements}}" >"$scratch/overlay.json"

mkdir -p "$dist"
archives=()

# pack PARENT FOLDER ARCHIVE writes a folder into $dist, as a zip or a compressed tar file.
pack() {
  chmod -R u=rwX,go=rX "$1/$2"
  find "$1/$2" -exec touch --date "@$stamp" {} +
  if [[ $3 == *.zip ]]; then
    (cd "$1" && find "$2" | sort | TZ=UTC zip -q -X -@ "$scratch/$3")
  else
    tar --create --sort=name --owner=0 --group=0 --numeric-owner --directory "$1" "$2" | gzip --no-name >"$scratch/$3"
  fi
  mv "$scratch/$3" "$dist"
  archives+=("$3")
}
. tests/scripts/npm.sh

for platform in $platforms; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=sandbox-browser-$version-$GOOS-$GOARCH
  say "Building $name"
  compile -overlay "$scratch/overlay.json" -o "$scratch/$name/" ./cmd/sandbox-browser ./cmd/sandbox-browser-setup
  cp -r LICENSE ./*.md docs "$scratch/$name"
  [[ $GOOS != linux ]] || cp -r deploy/systemd "$scratch/$name"
  licences >"$scratch/$name/THIRD-PARTY-LICENSES"
  extension=tar.gz
  [[ $GOOS != windows ]] || extension=zip
  pack "$scratch" "$name" "$name.$extension"
  pack_npm_binaries "$scratch/$name"
done
pack_npm_launcher
(cd "$dist" && sha256sum "${archives[@]}" | tee SHA256SUMS)
