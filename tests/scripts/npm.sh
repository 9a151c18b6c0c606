# shellcheck shell=bash disable=SC2154
# The npm packages of a release: one that starts the commands, and one with the binaries of each platform. dist.sh sources it.

# npm takes only a semantic version. Any other, such as a commit's, goes after 0.0.0.
npm_version=${version#v}
npm_version=${npm_version%%+*}
number='(0|[1-9][0-9]*)' word='([0-9]*[A-Za-z-][0-9A-Za-z-]*|0|[1-9][0-9]*)'
[[ $npm_version =~ ^$number\.$number\.$number(-$word(\.$word)*)?$ ]] || npm_version=0.0.0-g${version//[._+]/-}
npm_binaries= npm_optional=

# pack_npm NAME FIELDS FILE... packs the files with a package.json that also has those fields.
pack_npm() {
  local name=$1 fields=$2 dir=$scratch/npm/$1
  shift 2
  mkdir -p "$dir/package"
  cp -r LICENSE "$@" "$dir/package"
  cat >"$dir/package/package.json" <<END
{
  "name": "$name",
  "version": "$npm_version",
  "license": "MIT",
  $fields
}
END
  pack "$dir" package "$name-$npm_version.tgz"
}

# pack_npm_binaries DIR packs the commands of the release folder for GOOS and GOARCH.
pack_npm_binaries() {
  local os=${GOOS/windows/win32} cpu=${GOARCH/amd64/x64} bin=$scratch/npm/$GOOS-$GOARCH/bin
  mkdir -p "$bin"
  cp "$1"/sandbox-browser* "$bin"
  pack_npm "sandbox-browser-$os-$cpu" \
    "\"description\": \"The binaries of sandbox-browser for $os-$cpu\", \"os\": [\"$os\"], \"cpu\": [\"$cpu\"], \"preferUnplugged\": true" \
    "$bin" "$1/THIRD-PARTY-LICENSES"
  npm_binaries+="${npm_binaries:+, }\"sandbox-browser-$os-$cpu\": \"$npm_version\""
  npm_optional+="${npm_optional:+, }\"sandbox-browser-$os-$cpu\": {\"optional\": true}"
}

# pack_npm_launcher comes last, because it lists the others. They are optional peers, which npm never installs by itself:
# we hold none of these names in its registry, so anyone could.
pack_npm_launcher() {
  pack_npm sandbox-browser "\"description\": \"A real Chromium for AI agents\",
  \"engines\": {\"node\": \">=18\"},
  \"bin\": {\"sandbox-browser\": \"sandbox-browser.js\", \"sandbox-browser-setup\": \"sandbox-browser-setup.js\"},
  \"peerDependencies\": {$npm_binaries},
  \"peerDependenciesMeta\": {$npm_optional}" deploy/npm/*.js ./*.md docs
}
