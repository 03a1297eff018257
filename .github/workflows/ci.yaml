name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    name: ${{ matrix.script }} on Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
        - {script: .ci/run, kubernetes: "1.34"}
        - {script: hack/test, kubernetes: "1.30"}
        - {script: hack/e2e-upgrade, kubernetes: "1.34"}
        - {script: hack/e2e-kind, kubernetes: "1.34"}
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        # The upgrade tests build the earlier releases from their commits.
        fetch-depth: 0
        persist-credentials: false
    - run: ${{ matrix.script }}
      env:
        KUBERNETES_VERSION: ${{ matrix.kubernetes }}
