#!/usr/bin/env bash
# Runs a Cargo command for aarch64, and what that starts under qemu-user. With no arguments, it runs the tests of the
# kernels, the scheduler and generated code. docs/testing.md says what to install.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=aarch64-unknown-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
export PROPTEST_CASES=${PROPTEST_CASES:-40}

options=(--target "$target" --target-dir target/aarch64 --profile emulated)
if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
  export RUSTC_BOOTSTRAP=1
  options+=(-Zbuild-std)
fi

(($#)) || set -- test -p thunkrt-kernels -p thunkrt --lib --tests --no-fail-fast
exec cargo "$1" "${options[@]}" "${@:2}"
