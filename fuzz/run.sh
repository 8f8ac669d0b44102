#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer for the given number of seconds. Inputs that fail are left in target/fuzz.
set -euo pipefail

# Cargo calls this script again in place of the compiler, so that only the project's own code is instrumented.
if [[ ${1:-} == *rustc ]]; then
  exec "$@" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
fi
cd "$(dirname "$0")/.."
RUSTC_WORKSPACE_WRAPPER=$PWD/fuzz/run.sh cargo build --all-features --example fuzz
mkdir -p target/fuzz/corpus
cd target/fuzz
exec ../debug/examples/fuzz corpus -max_total_time="${1:-300}" -max_len=16384 -timeout=10 "${@:2}"
