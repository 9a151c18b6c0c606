#!/usr/bin/env bash
# Runs a command beside a one-node Kubernetes cluster with no route out, to which deploy/kubernetes has been applied.
# The command gets two kubeconfigs: KUBECONFIG is the administrator's, and SANDBOX_BROWSER_TEST_KUBECONFIG has only
# the shipped RBAC. There is no kube-proxy, which would change settings of the real machine's kernel, and no DNS.
. "$(dirname "$0")/machine.sh"
deploy=$(dirname "$0")/../../deploy/kubernetes

extra_images=${SANDBOX_BROWSER_TEST_CONTROLLER_IMAGE:?names the controller image: run make test-kubernetes}
enter_machine k8s.io "$@"

node=10.200.0.1 api_service=10.96.0.1 pause=sandbox-browser.test/pause:1
export SANDBOX_BROWSER_TEST_NODE=$node KUBECONFIG=$machine/admin.kubeconfig SANDBOX_BROWSER_TEST_KUBECONFIG=$machine/controller.kubeconfig
export SANDBOX_BROWSER_TEST_CNI=$machine/cni/pods.conflist KUBECACHEDIR=$machine/kubectl-cache

prepare_node() {
  # With no kube-proxy, the node itself has the address at which Pods look for the API server.
  ip link add node0 type bridge
  ip address add "$node/24" dev node0
  ip address add "$api_service/32" dev node0
  ip link set node0 up
  # The kubelet insists on these values. It is shown them, and the kernel keeps its own.
  local setting file
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p "$machine")
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  mkdir "$machine/cni"
  cat >"$SANDBOX_BROWSER_TEST_CNI" <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END
}

# No image can be pulled, so the one that holds a Pod's namespaces is made of this machine's sleep.
import_pause_image() {
  local dir=$machine/pause sleep
  sleep=$(command -v sleep)
  mkdir "$dir"
  { echo "$sleep"; ldd "$sleep" | grep -o '/[^ ]*'; } | tar -chf "$dir/layer.tar" -T - 2>/dev/null
  printf '{"os": "linux", "architecture": "%s", "config": {"Entrypoint": ["%s", "infinity"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
    "$(go env GOHOSTARCH)" "$sleep" "$(sha256sum <"$dir/layer.tar" | cut -c1-64)" >"$dir/config.json"
  printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar"]}]' "$pause" >"$dir/manifest.json"
  tar -c -C "$dir" . | ctr --namespace k8s.io images import - >/dev/null
}

# give_shipped_name IMAGE NAME lets the manifests be applied as they are.
give_shipped_name() {
  local imported
  imported=$(ctr --namespace k8s.io images ls -q | grep -F "$1")
  [[ $imported == "docker.io/library/$2" ]] || ctr --namespace k8s.io images tag "$imported" "docker.io/library/$2" >/dev/null
}

# write_kubeconfig FILE TOKEN NAMESPACE
write_kubeconfig() {
  cat >"$1" <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "test",
  "clusters": [{"name": "test", "cluster": {"server": "https://$node", "certificate-authority": "$machine/certs/apiserver.crt"}}],
  "users": [{"name": "test", "user": {"token": "$2"}}],
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "$3"}}]}
END
}

daemon() { "$@" >"$machine/$1.log" 2>&1 & }

start_cluster() {
  local token
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >"$machine/tokens.csv"
  write_kubeconfig "$KUBECONFIG" "$token" sandbox-browser-sandboxes
  openssl genrsa -out "$machine/accounts.key" 2048 2>/dev/null
  daemon etcd --data-dir /var/lib/etcd --log-level warn
  daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$node" --secure-port 443 --cert-dir "$machine/certs" \
    --service-cluster-ip-range 10.96.0.0/24 --token-auth-file "$machine/tokens.csv" --authorization-mode RBAC \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement --kubelet-preferred-address-types InternalIP \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$machine/accounts.key" \
    --service-account-signing-key-file "$machine/accounts.key"
  await "the API server" kubectl get --raw /readyz
  daemon kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$machine/certs/apiserver.crt" --flex-volume-plugin-dir "$machine/plugins" --pvclaimbinder-sync-period 1s
  daemon kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  cat >"$machine/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
cgroupRoot: /
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
resolvConf: ""
volumePluginDir: $machine/plugins
END
  daemon kubelet --config "$machine/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node" --hostname-override node
  await "the node" kubectl wait --for=condition=Ready node/node
}

# Each volume serves one claim, and the claims of all the tests together are fewer than these.
add_volumes() {
  local i
  for i in {1..12}; do
    install -d -m 777 "$machine/volumes/$i"
    cat <<END
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "volume-$i"},
  "spec": {"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "$machine/volumes/$i"}}}
END
  done | kubectl create -f -
}

apply_manifests() {
  kubectl apply -k "$deploy/seccomp"
  kubectl apply -f "$deploy/namespaces.yaml"
  openssl rand -hex 32 | tr -d '\n' | kubectl --namespace sandbox-browser create secret generic controller --from-file=token=/dev/stdin
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -keyout "$machine/tls.key" -out "$machine/tls.crt" -subj /CN=controller \
    -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:controller.sandbox-browser,DNS:controller.sandbox-browser.svc,DNS:controller.sandbox-browser.svc.cluster.local' 2>/dev/null
  kubectl --namespace sandbox-browser create secret tls controller-tls --cert "$machine/tls.crt" --key "$machine/tls.key"
  kubectl apply -k "$deploy"
  kubectl apply -f "$deploy/port-forward.yaml"
  write_kubeconfig "$SANDBOX_BROWSER_TEST_KUBECONFIG" \
    "$(kubectl --namespace sandbox-browser create token controller --duration 2h)" sandbox-browser-sandboxes
  await "the seccomp profile" test -e /var/lib/kubelet/seccomp/sandbox-browser/chromium.json
  await "the namespace's service account" kubectl get serviceaccount default
}

prepare_node
start_containerd k8s.io <<END
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
restrict_oom_score_adj = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$machine/cni"}
END
import_pause_image
give_shipped_name "$SANDBOX_BROWSER_TEST_IMAGE" openclaw-sandbox-browser:bookworm-slim
give_shipped_name "$SANDBOX_BROWSER_TEST_CONTROLLER_IMAGE" sandbox-browser-controller:latest
start_cluster
add_volumes >/dev/null
apply_manifests >/dev/null
"$@"
