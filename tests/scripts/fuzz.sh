#!/usr/bin/env bash
# Runs every fuzz target for FUZZTIME, 5s by default.
. "$(dirname "$0")/lib.sh"

grep -rE --include='*_test.go' --exclude-dir=node_modules --only-matching '^func Fuzz\w+' . | sort | while IFS=: read -r file declaration; do
  target=${declaration#func }
  say "$target in ${file%/*}"
  go test -vet=off -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-5s}" -fuzzminimizetime 10x "${file%/*}"
done
