#!/usr/bin/env bash
# Runs every fuzz target for FUZZTIME, 20000x (inputs) by default. Given a duration, go test now and then reports its
# own deadline as a failure.
. "$(dirname "$0")/lib.sh"

grep -rE --include='*_test.go' --exclude-dir=node_modules --only-matching '^func Fuzz\w+' . | sort | while IFS=: read -r file declaration; do
  target=${declaration#func }
  say "$target in ${file%/*}"
  go test -vet=off -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-20000x}" -fuzzminimizetime 10x "${file%/*}"
done
