#!/usr/bin/env bash
# Runs tests on an emulated CPU with AVX-512. The arguments are those of `cargo test`; without any, it runs the tests of
# the products, which are the only kernels that use it. docs/testing.md says what to install.
set -euo pipefail

# Bochs emulates a whole computer, so this boots Linux with the program on a RAM disk, and reads its serial port.
# boot PROGRAM ARGUMENTS...
boot() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch"/{cd,guest/{bin,dev,proc,sys,tmp}}
  cp "$(command -v busybox)" "$scratch/guest/bin"
  for file in "$@" $(ldd "$1" | grep -o '/[^ ]*'); do
    [[ ! -f $file ]] || install -D "$file" "$scratch/guest$file"
  done
  cat >"$scratch/guest/init" <<INIT
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev
grep -q avx512vl /proc/cpuinfo && PROPTEST_CASES=${PROPTEST_CASES:-100} ${*@Q}
echo "exit status \$?"
sleep 1 && poweroff -f
INIT
  chmod +x "$scratch/guest/init"
  cp "${KERNEL:?expected the path of a Linux kernel}" "$scratch/cd/linux"
  cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$scratch/cd"
  cd "$scratch"
  (cd guest && find . | cpio --quiet -o -H newc) >cd/initrd
  # Linux turns AVX off if it sees the compact forms of XSAVE, whose sizes Bochs misreports.
  echo 'default linux initrd=initrd console=ttyS0,115200 quiet panic=-1 mitigations=off' \
    'clearcpuid=xsaves,xsavec cryptomgr.notests' >cd/isolinux.cfg
  genisoimage -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table -o cd.iso cd
  echo continue >commands
  TERM=vt100 bochs -q -rc commands -f /dev/null 'cpu: model=corei7_skylake_x, ips=200000000' 'megs: 1024' \
    'ata0-master: type=cdrom, path=cd.iso, status=inserted' 'boot: cdrom' 'com1: enabled=1, mode=file, dev=serial' \
    'display_library: term' 'sound: driver=dummy' 'log: log' 'panic: action=fatal' </dev/null >screen 2>&1 || true
  cat serial || cat screen
  grep -q '^exit status 0' serial
}

if [[ ${1:-} == --boot ]]; then
  boot "${@:2}"
else
  cd "$(dirname "$0")/../.."
  (($#)) || set -- -p thunkrt-kernels --test product
  CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="$PWD/tests/tools/avx512.sh --boot" cargo test --release "$@"
fi
