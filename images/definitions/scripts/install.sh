#!/bin/sh
# Applies Debian's updates, installs the named packages and leaves no download behind.
set -eu
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get upgrade -y
apt-get install -y --no-install-recommends "$@"
apt-get clean
rm -rf /var/lib/apt/lists/* /var/cache/debconf/*-old /var/log/apt /var/log/dpkg.log
