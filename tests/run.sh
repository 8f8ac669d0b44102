#!/usr/bin/env bash
# Runs every test. As root on Debian it first installs the programs that the tests drive.
# Elsewhere, a test whose program is missing says that it skipped.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(prometheus prometheus-alertmanager nats-server chromium chromium-driver systemd libssl-dev pkg-config make g++)
if [[ $EUID == 0 ]] && command -v apt-get >/dev/null && ! dpkg-query --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
fi
cargo test --locked --all-features "$@"
