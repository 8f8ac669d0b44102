#!/usr/bin/env bash
# Runs every test. As root on Debian it first installs the programs that the tests drive.
# Elsewhere, a test whose program is missing says that it skipped.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(prometheus prometheus-alertmanager nats-server chromium chromium-driver systemd libssl-dev pkg-config make g++)
command -v java >/dev/null || packages+=(default-jre-headless)
command -v mvn >/dev/null || packages+=(maven)
if [[ $EUID == 0 ]] && command -v apt-get >/dev/null && ! dpkg-query --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
fi
# Apache Kafka's makers publish the broker on Maven Central. The copy of the pom shows which version was fetched.
pom=tests/it/kafka/pom.xml
if command -v mvn >/dev/null && ! cmp --silent "$pom" target/kafka/pom.xml; then
  rm -rf target/kafka
  mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies -DoutputDirectory="$PWD/target/kafka"
  cp "$pom" target/kafka/
fi
cargo test --locked --all-features "$@"
