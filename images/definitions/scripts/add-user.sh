#!/bin/sh
# Adds the user sandbox. Its IDs are fixed, because Kubernetes needs them as numbers.
set -eu

groupadd --gid 1000 sandbox
useradd --uid 1000 --gid 1000 --create-home --shell /bin/bash sandbox
