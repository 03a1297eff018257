# shellcheck shell=bash disable=SC2154 # The calling script sets $binaries, $sources and $work.
# Starts the schedulers and operators that hack/e2e-operators and hack/bench run with.
# The ports are fixed, because the script has a network to itself.

# Both Kubeflow operators read their certificate only from this folder.
certificates=/tmp/k8s-webhook-server/serving-certs

PROGRAMS=(
  vc-scheduler vc-controller-manager vc-webhook-manager kai-scheduler scheduler-plugins koord-scheduler
  jobset lws training-operator mpi-operator kuberay-operator trainer-controller-manager workflow-controller
)
CRD_PATHS=(
  volcano/config/crd/volcano/bases
  kai/deployments/kai-scheduler/crds
  scheduler-plugins/config/crd/bases
  koordinator/config/crd/bases
  jobset/config/components/crd/bases
  lws/config/crd/bases
  training-operator/manifests/base/crds/kubeflow.org_{pytorch,tf,xgboost,jax,paddle}jobs.yaml
  mpi-operator/manifests/base/kubeflow.org_mpijobs.yaml
  kuberay/ray-operator/config/crd/bases
  trainer/manifests/base/crds
  argo-workflows/manifests/base/crds/minimal
)

check_peers() {
  local name
  for name in "${PROGRAMS[@]}"; do
    [[ -x $binaries/$name ]] || die "$binaries has no program $name; docs/reference/compatibility.md says what to build"
  done
  for name in "${CRD_PATHS[@]}"; do
    [[ -e $sources/$name ]] || die "$sources has no $name; docs/reference/compatibility.md says what to check out"
  done
  # These give the peers a network of their own.
  for name in unshare ip; do
    command -v $name >/dev/null || die "$name is missing; install util-linux and iproute2"
  done
}

gather_crds() {
  local path
  mkdir "$1"
  for path in "${CRD_PATHS[@]}"; do
    find "$sources/$path" -name '*_*.yaml' -exec cp {} "$1" \;
  done
}

kube() { kubectl --kubeconfig "$work/kubeconfig" --cache-dir "$work/kubectl" "$@" >/dev/null; }

require() {
  local path
  for path; do
    [[ -e $path ]] || die "$path is missing; docs/reference/compatibility.md says how to get it"
  done
}

install_crds() {
  local path deadline=$((SECONDS + 60))
  require "$@"
  for path; do
    kube apply --server-side -f "$path"
    # The wait fails at once if a CRD has no conditions yet.
    until kube wait --for=condition=Established -f "$path" 2>/dev/null; do
      ((SECONDS < deadline)) || die "the CRDs in $path were not established"
      sleep 0.3
    done
  done
}

# start PROGRAM FLAG...: the environment is emptied, so that the program finds no real cluster or proxy.
start() {
  env -i KUBECONFIG="$work/kubeconfig" MY_POD_NAMESPACE=default LEADER_ELECTION_DISABLE=true \
    "$binaries/$1" "${@:2}" &>>"$work/peer-$1.log" &
}

await_port() {
  local deadline=$((SECONDS + 180))
  until (: <"/dev/tcp/127.0.0.1/$2") 2>/dev/null; do
    ((SECONDS < deadline)) || { tail "$work/peer-$1.log" >&2 && die "$1 did not start"; }
    sleep 0.3
  done
}

show_peer_logs() {
  tail -n 3 "$work"/peer-*.log | cut -c 1-300 >&2
}

start_schedulers() {
  say "Starting the schedulers"
  start_volcano_webhooks 7005
  start_volcano_and_kai
  start_kube_scheduler scheduler-plugins 7003
  start_kube_scheduler koord-scheduler 7004
  await_port scheduler-plugins 7003
  await_port koord-scheduler 7004
}

start_volcano_and_kai() {
  kube apply -f tests/operators/peers/cluster.yaml
  start_volcano_scheduler volcano.yaml
  start vc-controller-manager --kubeconfig="$work/kubeconfig" --leader-elect=false --controllers=+queue-controller
  # The short grace period lets a test see an eviction.
  start kai-scheduler --schedule-period=500ms --listen-address=127.0.0.1:7001 --plugin-server-port=7002 \
    --default-staleness-grace-period=5s
  await_port kai-scheduler 7001
}

# start_volcano_scheduler CONFIGURATION: stops the one that runs, if any.
start_volcano_scheduler() {
  if [[ -n ${volcano_scheduler-} ]]; then
    kill "$volcano_scheduler"
    wait "$volcano_scheduler" || true
  fi
  # The scheduler watches the whole folder of this file.
  mkdir -p "$work/volcano"
  cp "tests/operators/peers/$1" "$work/volcano/scheduler.yaml"
  if [[ ${VOLCANO_VERSION-} =~ ^v1\.1[0-4]\. ]]; then
    sed -i 's/ gangpreempt,//' "$work/volcano/scheduler.yaml"
  fi
  # Volcano's chart enables the metrics, and v1.13.0 crashes without them.
  start vc-scheduler --kubeconfig="$work/kubeconfig" --leader-elect=false --cache-dumper=false \
    --enable-metrics=true --listen-address=127.0.0.1:7006 \
    --schedule-period=500ms --scheduler-conf="$work/volcano/scheduler.yaml"
  volcano_scheduler=$!
}

# start_volcano_webhooks PORT: registers the webhooks that Volcano's chart does, at this port in place of its Service.
start_volcano_webhooks() {
  local configuration path paths=()
  helm template volcano "$sources/volcano/installer/helm/chart/volcano" --show-only templates/webhooks.yaml >"$work/webhooks.yaml"
  for configuration in $(kubectl --kubeconfig "$work/kubeconfig" --cache-dir "$work/kubectl" create -f "$work/webhooks.yaml" -o name); do
    path=${configuration#*/volcano-admission-service}
    path=${path//-//}
    paths+=("$path")
    kube patch "$configuration" --type=json \
      -p '[{"op": "replace", "path": "/webhooks/0/clientConfig", "value": {"url": "https://127.0.0.1:'"$1$path"'"}}]'
  done
  start vc-webhook-manager --kubeconfig="$work/kubeconfig" --listen-address=127.0.0.1 --port="$1" \
    --webhook-url="https://127.0.0.1:$1" --enabled-admission="$(IFS=, && echo "${paths[*]}")" \
    --ca-cert-file="$work/apiserver.crt" --tls-cert-file="$work/apiserver.crt" --tls-private-key-file="$work/apiserver.key"
  await_port vc-webhook-manager "$1"
}

start_kube_scheduler() {
  { cat "tests/operators/peers/$1.yaml" && echo "clientConnection: {kubeconfig: $work/kubeconfig}"; } >"$work/$1.yaml"
  start "$1" --config="$work/$1.yaml" --bind-address=127.0.0.1 --secure-port="$2" --cert-dir="$work/$1"
}

start_operators() {
  say "Starting the operators"
  # Every webhook serves the API server's own certificate, which is for 127.0.0.1.
  # The mount hides it from the rest of the machine.
  mkdir -p $certificates
  mount -t tmpfs none $certificates
  cp "$work/apiserver.crt" $certificates/tls.crt
  cp "$work/apiserver.key" $certificates/tls.key

  start_with_webhooks jobset 7010 jobset.x-k8s.io/v1alpha2/jobsets jobset.sigs.k8s.io/jobset-name
  start_with_webhooks lws 7011 leaderworkerset.x-k8s.io/v1/leaderworkersets leaderworkerset.sigs.k8s.io/name
  start_training_operator 7012 --enable-scheme={pytorch,tf,xgboost,jax,paddle}job
  training_operator=$!
  start mpi-operator --lock-namespace=default --kube-api-qps=100 --kube-api-burst=100
  mpi_operator=$!
  start kuberay-operator --enable-leader-election=false --metrics-addr=0 --health-probe-bind-address=127.0.0.1:7013
  start trainer-controller-manager --config=tests/operators/peers/trainer.yaml
  start workflow-controller --namespace=default
  await_port trainer-controller-manager 7015
  await_port jobset 7010
  await_port lws 7011
  await_port training-operator 7012
  await_port kuberay-operator 7013
}

start_training_operator() {
  start training-operator --metrics-bind-address=0 --health-probe-bind-address=0 --webhook-server-port="$1" "${@:2}"
}

replace_mpi_operator() {
  kill "$mpi_operator" "$training_operator"
  kube delete crd mpijobs.kubeflow.org
  install_crds "$sources/training-operator/manifests/base/crds/kubeflow.org_mpijobs.yaml"
  start_training_operator 7014 --enable-scheme=mpijob
}

# start_with_webhooks PROGRAM PORT GROUP/VERSION/RESOURCE POD_LABEL: JobSet and LeaderWorkerSet are set up alike.
start_with_webhooks() {
  local group version resource kind verb
  IFS=/ read -r group version resource <<<"$3"
  cat >"$work/$1.yaml" <<END
apiVersion: config.$1.x-k8s.io/v1alpha1
kind: Configuration
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
webhook: {host: 127.0.0.1, port: $2, certDir: $certificates}
END
  start "$1" --config="$work/$1.yaml"
  for verb in mutate validate; do
    kind=${verb^}
    kube apply -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ${kind%e}ingWebhookConfiguration
metadata: {name: $1}
webhooks:
- name: $resource.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    url: https://127.0.0.1:$2/$verb-${group//./-}-$version-${resource%s}
    caBundle: $(base64 -w0 "$work/apiserver.crt")
  rules: [{operations: [CREATE, UPDATE], apiGroups: [$group], apiVersions: [$version], resources: [$resource]}]
- name: pods.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    url: https://127.0.0.1:$2/$verb--v1-pod
    caBundle: $(base64 -w0 "$work/apiserver.crt")
  objectSelector: {matchExpressions: [{key: $4, operator: Exists}]}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
END
  done
}
