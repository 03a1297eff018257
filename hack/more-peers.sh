# shellcheck shell=bash disable=SC2154 # hack/e2e-operators and hack/peers.sh set the variables.
# Starts the programs that only a few tests need. Each is looked for when its tests begin, so the others run without it.

check_spark_and_flink() {
  command -v java >/dev/null || die "java is missing; install a JDK of version 17 or later"
  require "$sources/spark/bin/spark-submit" "$sources/flink/lib"
}

start_spark_operator() {
  check_spark_and_flink
  require "$binaries/spark-operator"
  install_crds "$sources/spark-operator/config/crd/bases"
  # The operator writes each application's pod templates into this folder.
  mkdir -p /tmp/spark
  mount -t tmpfs none /tmp/spark
  local address=${API_SERVER#https://}
  env -i PATH="$PATH" KUBECONFIG="$work/kubeconfig" SPARK_HOME="$sources/spark" SPARK_LOCAL_IP=127.0.0.1 \
    KUBERNETES_SERVICE_HOST="${address%:*}" KUBERNETES_SERVICE_PORT="${address#*:}" JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 \
    "$binaries/spark-operator" controller start --namespaces='""' --enable-ui-service=false --health-probe-bind-address=0 \
    &>>"$work/peer-spark-operator.log" &

  kube create secret generic spark-webhook --namespace default --from-file=ca.crt="$work/apiserver.crt" \
    --from-file=tls.crt="$work/apiserver.crt" --from-file=tls.key="$work/apiserver.key"
  start spark-operator webhook start --namespaces='""' --webhook-port=7022 --health-probe-bind-address=0 \
    --enable-cert-manager --webhook-secret-name=spark-webhook --webhook-secret-namespace=default --webhook-cert-dir="$work"
  await_port spark-operator 7022
  kube apply -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: spark-operator}
webhooks:
- name: pods.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:7022/mutate--v1-pod", caBundle: $(base64 -w0 "$work/apiserver.crt")}
  objectSelector: {matchLabels: {sparkoperator.k8s.io/launched-by-spark-operator: "true"}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
- name: applications.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    url: https://127.0.0.1:7022/mutate-sparkoperator-k8s-io-v1beta2-sparkapplication
    caBundle: $(base64 -w0 "$work/apiserver.crt")
  rules: [{operations: [CREATE], apiGroups: [sparkoperator.k8s.io], apiVersions: [v1beta2], resources: [sparkapplications]}]
END
}

start_flink_operator() {
  check_spark_and_flink
  local chart=$sources/flink-operator/helm/flink-kubernetes-operator
  require "$binaries"/flink-{standalone,operator}.jar
  install_crds "$chart/crds"
  env -i PATH="$PATH" KUBECONFIG="$work/kubeconfig" FLINK_CONF_DIR="$chart/conf" \
    java -XX:TieredStopAtLevel=1 -Djava.io.tmpdir="$work" -cp "$binaries/flink-standalone.jar:$binaries/flink-operator.jar" \
    org.apache.flink.kubernetes.operator.FlinkOperator &>>"$work/peer-flink-operator.log" &
}

start_kueue() {
  require "$binaries/kueue"
  install_crds "$sources/kueue/config/components/crd/bases"
  # Kueue reads its metrics' certificate only from this folder. The overlay hides it from the rest of the machine.
  mkdir -p "$work/etc/kueue/metrics/certs"
  cp "$certificates"/tls.{crt,key} "$work/etc/kueue/metrics/certs"
  mount -t overlay overlay -o "lowerdir=$work/etc:/etc" /etc
  start kueue --config=tests/operators/peers/kueue.yaml
  await_port kueue 7021
}

start_argo_rollouts() {
  require "$binaries/rollouts-controller"
  install_crds "$sources"/argo-rollouts/manifests/crds/*-crd.yaml
  start rollouts-controller --kubeconfig="$work/kubeconfig" --leader-elect=false --metricsPort=7023 --healthzPort=7024
}

start_role_based_groups() {
  require "$binaries/rbgs"
  install_crds "$sources/rbg/config/crd/bases"
  start rbgs --enable-webhooks=none --health-probe-bind-address=127.0.0.1:7025
  await_port rbgs 7025
}

start_grove() {
  require "$binaries/grove-operator"
  install_crds "$sources"/grove/{operator,scheduler}/api/core/v1alpha1/crds
  kube apply -f tests/operators/peers/grove-topology.yaml
  # Grove creates no pod before its service account has a token.
  kube-controller-manager --kubeconfig="$work/kubeconfig" --leader-elect=false --secure-port=0 \
    --controllers=serviceaccount-token --service-account-private-key-file="$work/apiserver.key" &>>"$work/peer-tokens.log" &
  env -i KUBECONFIG="$work/kubeconfig" GROVE_INIT_CONTAINER_IMAGE=example.com/init \
    "$binaries/grove-operator" --config=tests/operators/peers/grove.yaml &>>"$work/peer-grove-operator.log" &
  await_port grove-operator 7026
  kube apply -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: grove}
webhooks:
- name: podcliquesets.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:7026/webhooks/default-podcliqueset", caBundle: $(base64 -w0 "$work/apiserver.crt")}
  rules: [{operations: [CREATE, UPDATE], apiGroups: [grove.io], apiVersions: [v1alpha1], resources: [podcliquesets]}]
END
}

# KAI's grouper takes only the namespaces that have this label.
start_grove_and_grouper() {
  start_grove
  require "$binaries/kai-podgrouper"
  start kai-podgrouper --namespace-label-selector=grouper=kai --metrics-bind-address=0 --health-probe-bind-address=127.0.0.1:7028
  await_port kai-podgrouper 7028
}

# This is Volcano as its chart installs it, with the controller that ours replaces.
start_volcanos_own_controller() {
  [[ -z ${has_pg_controller-} ]] || return 0
  has_pg_controller=1
  start_volcano_scheduler volcano.yaml
  start vc-controller-manager --kubeconfig="$work/kubeconfig" --leader-elect=false --controllers=+pg-controller
}
