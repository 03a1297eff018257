# shellcheck shell=bash
# Shared by the scripts here, which source it from the repository's root.

# KUBERNETES_VERSION chooses the control plane: 1.30, 1.34, or a full version such as 1.33.4.
chosen_version=${KUBERNETES_VERSION-}
case ${chosen_version#v} in
  "" | 1.34) kube_version=1.34.3 ;;
  1.30) kube_version=1.30.3 ;;
  *) kube_version=${chosen_version#v} ;;
esac
cache=${XDG_CACHE_HOME:-$HOME/.cache}/podgroup-controller/$kube_version
PATH=${KUBE_BIN:+$KUBE_BIN:}${chosen_version:+$cache/bin:}$PATH:$cache/bin
own_architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
# shellcheck disable=SC2034 # The scripts use it.
target=${CARGO_TARGET_DIR:-$PWD/target}

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
is_port_free() { ! (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A Kubernetes program on PATH may be of any version, so it does not count once a version is chosen.
is_installed() {
  if [[ -n $chosen_version && -z ${KUBE_BIN-} && $1 == kube* ]]; then
    [[ -x $cache/bin/$1 ]]
  else
    command -v "$1" >/dev/null
  fi
}

# need PROGRAM...: fetches, once, each that is neither in KUBE_BIN nor on PATH.
need() {
  local program
  for program; do
    is_installed "$program" && continue
    say "Fetching $program into $cache"
    mkdir -p "$cache/bin"
    from_conda "$program" || from_debian "$program" || from_maker "$program" ||
      die "cannot fetch $program; install it on PATH or in KUBE_BIN, or install micromamba, or curl with internet access"
  done
}

from_conda() {
  local package
  case $1 in
    kube-*) package=kubernetes-server=$kube_version ;;
    kubectl) package=kubernetes-client=$kube_version ;;
    helm) package=kubernetes-helm=4.2.0 ;;
    kind) package=kubernetes-kind=0.31.0 ;;
    promtool) return 1 ;; # conda-forge's prometheus lacks it.
    cargo-sbom) return 1 ;;
    *) package=$1 ;;
  esac
  local prefix=$cache/conda/${package%=*}
  command -v micromamba >/dev/null || return 1
  [[ -x $prefix/bin/$1 ]] || micromamba create --yes --prefix "$prefix" --override-channels -c conda-forge "$package" >&2 || return 1
  ln -sf "$prefix/bin/$1" "$cache/bin/$1"
}

# Unpacks the package without installing it, which would start a server.
from_debian() (
  [[ $1 == promtool ]] && command -v apt-get >/dev/null || exit 1
  scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && cd "$scratch" || exit 1
  ((EUID != 0)) || apt-get update -qq >&2
  { apt-get download promtool || apt-get download prometheus; } >/dev/null 2>&1 &&
    dpkg -x ./*.deb . && install usr/bin/promtool "$cache/bin"
)

from_maker() (
  arch=$own_architecture
  case $1 in
    kube*) url=https://dl.k8s.io/release/v$kube_version/bin/linux/$arch/$1 sums=$url.sha256 ;;
    etcd) url=https://github.com/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-$arch.tar.gz sums=${url%/*}/SHA256SUMS ;;
    helm) url=https://get.helm.sh/helm-v4.2.0-linux-$arch.tar.gz sums=$url.sha256sum ;;
    kind) url=https://github.com/kubernetes-sigs/kind/releases/download/v0.31.0/kind-linux-$arch sums=$url.sha256sum ;;
    promtool | prometheus)
      url=https://github.com/prometheus/prometheus/releases/download/v3.5.0/prometheus-3.5.0.linux-$arch.tar.gz
      sums=${url%/*}/sha256sums.txt ;;
    crane) GOBIN=$cache/bin exec go install github.com/google/go-containerregistry/cmd/crane@v0.21.6 ;;
    actionlint) GOBIN=$cache/bin exec go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 ;;
    cargo-sbom) exec cargo install --locked --debug --root "$cache" cargo-sbom@0.10.0 ;;
    cargo-deny) exec cargo install --locked --root "$cache" cargo-deny ;;
    *) exit 1 ;;
  esac
  scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && cd "$scratch" || exit 1
  curl --fail --location --progress-bar --output download "$url" && curl -fsSL --output sums "$sums" || exit 1
  grep -q "$(sha256sum download | cut -d' ' -f1)" sums || die "$url does not match its checksum"
  if [[ $url == *.tar.gz ]]; then
    tar -xzf download && install ./*/"$1" "$cache/bin/$1"
  else
    install download "$cache/bin/$1"
  fi
)

# Makes the folder $work. It goes, and so does every background job, when the script ends for any reason.
make_work_folder() {
  work=$(mktemp -d)
  trap clean_up EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
}

clean_up() {
  trap '' INT TERM HUP
  jobs -p | xargs -r kill 2>/dev/null || true
  wait
  rm -rf "$work"
}

# Runs hack/control-plane until the script ends, and points the tests at it.
start_control_plane() {
  need etcd kube-apiserver kube-controller-manager kubectl
  say "Starting a throwaway control plane: $(kube-apiserver --version)"
  hack/control-plane "$work" &
  until [[ -e $work/ready ]]; do
    kill -0 $! 2>/dev/null || die "the control plane did not start"
    sleep 0.2
  done
  export PODGROUP_TEST_KUBECONFIG=$work/kubeconfig
}

# Each of these builds a release, and points the tests at it.
build_first_release() {
  export PODGROUP_TEST_FIRST_RELEASE=$target/first-release
  build_release 766e499e38d250563a86beb7540bd16d54e04d7b "$PODGROUP_TEST_FIRST_RELEASE"
}

build_second_release() {
  export PODGROUP_TEST_SECOND_RELEASE=$target/second-release
  build_release e80ea0de59ebd2664159a0619088810a9dd7277c "$PODGROUP_TEST_SECOND_RELEASE"
}

# build_release COMMIT FOLDER checks a release out and builds it, once. The binary is static, for kind.
build_release() {
  local commit=$1 folder=$2
  [[ ! -x $folder/podgroup-controller ]] || return 0
  git cat-file -e "$commit" 2>/dev/null || die "this clone lacks the release's commit $commit; run git fetch --unshallow"
  mkdir -p "$folder"
  git archive "$commit" | tar -C "$folder" -x
  cargo rustc --locked --manifest-path "$folder/Cargo.toml" --target-dir "$folder/target" \
    -p podgroup-controller --bin podgroup-controller -- -C target-feature=+crt-static -C strip=symbols
  mv "$folder/target/debug/podgroup-controller" "$folder"
  rm -r "$folder/target"
}
