#!/usr/bin/env bash
# Installs the peers from PyPI, times them beside tailwatch, and prints the tables of docs/speed.md.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv target/peers
target/peers/bin/pip install --quiet numpy scipy polars river arch
cargo bench --no-run
exec target/peers/bin/python benches/compare.py "$@"
