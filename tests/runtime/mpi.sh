#!/bin/sh
# Runs the MPI tests on 2 and on 4 ranks. mpirun listens on every interface, so it gets a network namespace of its own.
set -eu
cd "$(dirname "$0")/../.."

built=$(cargo test -p thunkrt-unify -p thunkrt --no-default-features --features compiler,mpi --test mpi --no-run \
    --message-format json-render-diagnostics)
binary=$(printf '%s\n' "$built" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -n 1)

as_root=
[ "$(id -u)" -eq 0 ] || as_root=--map-root-user
for ranks in 2 4; do
    # shellcheck disable=SC2016 # The inner shell expands these.
    unshare $as_root --net sh -c 'ip link set lo up &&
        exec mpirun --allow-run-as-root --oversubscribe --timeout 600 --mca btl self,vader -n "$0" "$1"' \
        "$ranks" "$binary"
done
