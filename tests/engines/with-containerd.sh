#!/usr/bin/env bash
# Runs a command beside a private containerd that holds the sandbox image, with no route out.
. "$(dirname "$0")/machine.sh"

export SANDBOX_BROWSER_TEST_CONTAINERD=/run/containerd/containerd.sock
(($$ == 1)) || export CONTAINERD_NAMESPACE=sandbox-browser-test-$$
enter_machine "$CONTAINERD_NAMESPACE" "$@"
start_containerd "$CONTAINERD_NAMESPACE" <<<'disabled_plugins = ["io.containerd.grpc.v1.cri"]'
"$@"
