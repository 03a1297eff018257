# Publishes a release for each tag. docs/contributing/releasing.md says how to make one.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  macos:
    runs-on: macos-15
    timeout-minutes: 40
    strategy:
      matrix:
        include:
        - {platform: darwin-amd64, triple: x86_64-apple-darwin}
        - {platform: darwin-arm64, triple: aarch64-apple-darwin}
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        persist-credentials: false
    - name: Build the command
      run: |
        rustup update stable
        rustup target add ${{ matrix.triple }}
        cargo build --locked --release -p podgroup-controller --target ${{ matrix.triple }}
        cp target/${{ matrix.triple }}/release/podgroup-controller ${{ matrix.platform }}
    - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ matrix.platform }}
        path: ${{ matrix.platform }}

  publish:
    needs: [test, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      # cosign signs with this workflow's identity, so there is no key to keep.
      id-token: write
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        persist-credentials: false
    - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: darwin-*
        merge-multiple: true
        path: macos
    - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
    - name: Build the release
      run: |
        sudo apt-get update
        sudo apt-get install --yes gcc-aarch64-linux-gnu
        export IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}
        echo "IMAGE=$IMAGE" >>"$GITHUB_ENV"
        DOWNLOAD_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME \
          MACOS_BINARIES=macos hack/release "$GITHUB_REF_NAME" dist
    - name: Push and sign the image and the chart
      env:
        TOKEN: ${{ github.token }}
      run: |
        source hack/lib.sh
        version=${GITHUB_REF_NAME#v}
        crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        mkdir image
        tar -C image -xf "dist/podgroup-controller-$version-image.tar"
        crane push image "$IMAGE:$version"
        helm push "dist/podgroup-controller-$version.tgz" "oci://$IMAGE/charts"
        for name in "$IMAGE" "$IMAGE/charts/podgroup-controller"; do
          cosign sign --yes --recursive "$name@$(crane digest "$name:$version")"
        done
    - name: Sign the checksums, and publish the files
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
        notes="Read [Upgrading]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/start/upgrading.md) first."
        # A version with a suffix, such as v1.0.0-rc.1, must not become the latest release.
        prerelease=false
        [[ $GITHUB_REF_NAME != *-* ]] || prerelease=true
        gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --prerelease="$prerelease" --notes "$notes"
