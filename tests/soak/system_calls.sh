#!/usr/bin/env bash
# Shows with strace that runs on a spinning pool make no system call on any thread. The arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/../.."

binary=$(cargo test "$@" --test soak --no-run --message-format json | sed -n 's/.*"executable":"\([^"]*soak-[^"]*\)".*/\1/p')
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# Prints the calls that begin between the test's two marks. One that was already blocked only ends there.
calls_between_marks() {
  strace -f -o "$log" "$binary" --exact spinning::runs_between_marks_give_right_results --nocapture --test-threads 1 >&2
  grep -q 'the runs begin' "$log" && grep -q 'the runs end' "$log" || { echo 'the marks are missing' >&2; exit 1; }
  sed -n '/the runs begin/,/the runs end/{/the runs /d;/ resumed>/d;p}' "$log"
}

sleeping=$(THUNKRT_SOAK_SLEEP=1 calls_between_marks)
[[ $sleeping == *futex* ]] || { echo 'strace saw no futex call even on a pool that sleeps' >&2; exit 1; }
spinning=$(calls_between_marks)
[[ -z $spinning ]] || { printf 'runs on a spinning pool made system calls:\n%s\n' "$(head -20 <<<"$spinning")" >&2; exit 1; }
echo "system calls during the runs: none on a spinning pool, and $(wc -l <<<"$sleeping") on one that sleeps"
