#!/usr/bin/env bash
# Runs tests for aarch64 under qemu-user. The arguments are those of `cargo test`; without any, it runs the tests of the
# kernels, the scheduler and generated code. docs/testing.md says what to install.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=aarch64-unknown-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
export PROPTEST_CASES=${PROPTEST_CASES:-40}

# The emulator makes unoptimised kernels too slow, while optimising the two large crates costs more than it saves.
options=(
  --target "$target" --target-dir target/aarch64 --no-fail-fast
  --config profile.dev.opt-level=1
  --config profile.dev.package.thunkrt.opt-level=0
  --config profile.dev.package.cranelift-codegen.opt-level=0
)
if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
  export RUSTC_BOOTSTRAP=1
  options+=(-Zbuild-std)
fi

(($#)) || set -- --lib --tests
cargo test "${options[@]}" -p thunkrt-kernels -p thunkrt "$@"
