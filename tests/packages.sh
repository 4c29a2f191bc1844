#!/usr/bin/env bash
# Packages the published crates, and uses them outside the checkout as a user would: first from the packages, and then
# from a git URL of the last commit. Each way, the command installs and runs the README's program, and a new crate
# builds and runs the README's example. Arguments go to `cargo package`.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
published=(thunkrt-kernels thunkrt thunkrt-vendors thunkrt-cli)
version=$(cargo pkgid --package thunkrt | sed 's/.*[#@]//')
most_bytes=$((1 << 20))

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Cargo takes a package that it has verified once to be unchanged, so the target directory is new. Only the built
# dependencies are shared with the checkout.
shared=${CARGO_TARGET_DIR:-$root/target}
mkdir -p "$shared/debug" "$scratch/target"
ln -s "$(cd "$shared/debug" && pwd)" "$scratch/target/debug"
export CARGO_TARGET_DIR=$scratch/target CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

# try NAME DEPENDENCY INSTALL_ARGUMENTS...
try() {
  local name=$1 dependency=$2
  shift 2
  echo "-- from $name, after $SECONDS s"
  cargo new --quiet --vcs none --name "from-$name" "$scratch/$name/user"
  cd "$scratch/$name/user"
  mkdir examples
  cp "$scratch/crates/thunkrt-$version"/examples/{gate.onnx,policy.mlir,policy_inputs.npz} examples/

  cargo install --quiet --debug --root "$scratch/$name" "$@"
  "$scratch/$name/bin/thunkrt" run examples/policy.mlir --inputs examples/policy_inputs.npz | tee printed
  grep -q '^\[ 0\.3565[0-9]*, -0\.3807[0-9]*, -0\.4301[0-9]*,  0\.4208[0-9]*\]$' printed

  echo "thunkrt = $dependency" >>Cargo.toml
  # shellcheck disable=SC2016 # The backticks are Markdown's.
  sed -n '/^```rust$/,/^```$/{/^```/!p}' "$scratch/crates/thunkrt-$version/README.md" >src/main.rs
  cargo run --quiet
}

echo "-- packaging"
cargo package --quiet --locked --allow-dirty "$@" "${published[@]/#/--package=}"
mkdir -p "$scratch/crates" "$scratch/packages/.cargo"
echo '[patch.crates-io]' >"$scratch/packages/.cargo/config.toml"
for crate in "${published[@]}"; do
  archive=$scratch/target/package/$crate-$version.crate
  tar -xzf "$archive" -C "$scratch/crates"
  unpacked=$scratch/crates/$crate-$version
  echo "$crate: $(wc -c <"$archive") bytes, $(find "$unpacked" -type f | wc -l) files"
  (($(wc -c <"$archive") <= most_bytes))
  cmp "$root/LICENSE" "$unpacked/LICENSE"
  [[ -s $unpacked/README.md ]]
  # This stands in for the registry, which would hold the libraries.
  [[ $crate == thunkrt-cli ]] || echo "$crate = { path = '$unpacked' }" >>"$scratch/packages/.cargo/config.toml"
done
try packages "\"$version\"" --path "$scratch/crates/thunkrt-cli-$version" --config "$scratch/packages/.cargo/config.toml"

git clone --quiet --bare "$root" "$scratch/thunkrt.git"
try git "{ git = 'file://$scratch/thunkrt.git' }" --locked --git "file://$scratch/thunkrt.git" thunkrt-cli
echo "-- passed, after $SECONDS s"
