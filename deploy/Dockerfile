# From the top of the checkout: docker build --file deploy/Dockerfile --tag trainledger:0.1.0 .
FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/packages scripts/packages
RUN scripts/packages build deb
COPY . .
RUN make deb

# The package names the shared libraries that it needs. OpenShift runs an image as any user, in group 0.
FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /build/trainledger_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner=65532 --group=0 --mode=0770 /var/lib/trainledger
USER 65532:65532
EXPOSE 8080 8443
ENTRYPOINT ["trainledger"]
CMD ["serve", "--in-cluster", "--store=/var/lib/trainledger/ledger.db", "--listen=:8080"]
