# BINARY=prebuilt takes the static binary from the build context instead of compiling it (hack/e2e-kind does).
ARG BINARY=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /source
COPY . .
RUN hack/build-static /podgroup-controller

# The legacy builder builds every stage, so this one must not name a file that a checkout lacks.
FROM scratch AS prebuilt
COPY . /

FROM ${BINARY} AS binary

FROM scratch
COPY --from=binary /podgroup-controller /podgroup-controller
USER 65532:65532
ENTRYPOINT ["/podgroup-controller"]
