#!/usr/bin/env bash
# Has an unmodified OpenClaw start and drive our image, compares its HTTP API with ours, and runs agent turns through
# our plugin.
. "$(dirname "$0")/lib.sh"
. tests/scripts/engine.sh

need chromium=chromium
need_peers
export OPENCLAW=$peers
say "The plugin's types fit that release"
cp tests/openclaw/fits-release.ts controller/cli/internal/openclaw/plugin/types.d.ts "$scratch"
ln -s "$peers/node_modules" "$scratch/node_modules"
check_types "$scratch/fits-release.ts"
start_engine
build_images browser base
say "OpenClaw starts the image and drives a page in it"
in_engine node tests/openclaw/drive-image.mjs "$browser_image" openclaw-sandbox:bookworm-slim
go_test -tags integration,openclaw -run OpenClaw "$@" ./tests/faces ./tests/openclaw
