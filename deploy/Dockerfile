# From the repository's root: docker build -f deploy/Dockerfile -t tailwatch .
# The image listens beyond loopback, so it needs a token even for reading: docker run -e TAILWATCH_TOKEN ... tailwatch
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY config config
COPY benches benches
RUN cargo build --release --locked --features kafka

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 /var/lib/tailwatch
COPY --from=build /source/target/release/tailwatch /usr/local/bin/tailwatch
USER 65532:65532
VOLUME /var/lib/tailwatch
EXPOSE 19750
ENTRYPOINT ["tailwatch"]
CMD ["run", "--listen", "0.0.0.0:19750", "--state-dir", "/var/lib/tailwatch"]
