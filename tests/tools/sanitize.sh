#!/usr/bin/env bash
# Runs tests under a sanitizer: `sanitize.sh thread` or `sanitize.sh address`. Further arguments are those of
# `cargo test`; without any, it runs every unit and integration test of the library and the kernels. docs/testing.md
# says what to install.
set -euo pipefail
cd "$(dirname "$0")/../.."

sanitizer=${1:-}
# A sanitizer sees nothing of what generated code does, so the same plans run without it.
options=(--no-default-features --features thunkrt/compiler --no-fail-fast)
case $sanitizer in
  address) ;;
  # It must see the standard library's locks too.
  thread) options+=(-Zbuild-std) ;;
  *) echo "usage: $0 thread|address [ARGUMENTS OF cargo test]" >&2 && exit 2 ;;
esac
shift

export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=$sanitizer"
export PROPTEST_CASES=${PROPTEST_CASES:-64}
# Instrumented frames are larger, and tests nest programs as deep as a default stack holds without them.
export RUST_MIN_STACK=$((8 << 20))
# Tests ask for absurd amounts of memory, to see that they are refused.
export TSAN_OPTIONS="allocator_may_return_null=1:halt_on_error=1:suppressions=$PWD/tests/tools/thread.supp"
export ASAN_OPTIONS="allocator_may_return_null=1:detect_stack_use_after_return=1:quarantine_size_mb=16"
export LSAN_OPTIONS="suppressions=$PWD/tests/tools/leak.supp"

# Naming the target keeps the flag from build scripts and macros.
(($#)) || set -- --lib --tests
cargo test "${options[@]}" --target "$(rustc --print host-tuple)" --target-dir "target/$sanitizer-sanitizer" \
  -p thunkrt -p thunkrt-kernels "$@"
