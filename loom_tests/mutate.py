#!/usr/bin/env python3
"""Breaks the scheduler's protocol in one place at a time, and checks that some loom model then fails.

usage: loom_tests/mutate.py [--list] [--seconds S] [SUBSTRING]...

A mutant weakens an atomic ordering, or drops a fence, one of the CALLS or one of the CHECKS. A copy of the workspace is built
once, with the mutant chosen at run time, so a mutant costs no build. With --seconds, only the models that take at most
that long are used, which is quicker and catches fewer.

It exits with 1 if a mutant survives that SURVIVORS does not explain, or if one that it explains is caught.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "mutants" / "workspace"
SECONDS_PER_MODEL = 600

FENCE_FOLLOWS = "the fence in pass_on_call follows and acquires too. It stays for ThreadSanitizer, which ignores fences"
WAKER_LOCK = "it orders the waker's registration, and the model of atomic-waker does that with a lock"
LOAD_BUFFERING = "it keeps a load of the inbox link from reading a later store, and loom never lets a load do that"
THUNKS_ONLY = "only feeds and collectives get here, and their models need a feature that this build leaves out"
ONLY_SLOWER = "it only makes help or a successor come sooner"
STOP_COUNT = "the count of stops is shared by all the models of a process, so they never rely on it"
FENCE_HIDES = "a fence is beside it, and loom makes that order everything before it"
FORWARD_LINK = "it publishes a stop word's forward link, which is the standard library's OnceLock and hidden from loom"
SURVIVORS = {
    "parker.rs register: Release to Relaxed": WAKER_LOCK,
    "parker.rs unpark_after_fence: Acquire to Relaxed": WAKER_LOCK,
    "batch.rs claim: Acquire to Relaxed": FENCE_FOLLOWS,
    "seat.rs take_seat: Acquire to Relaxed": FENCE_FOLLOWS,
    "share.rs enter: Acquire to Relaxed": FENCE_FOLLOWS,
    "seat.rs with_seat: Release to Relaxed": "a fence follows and hides it, and no three-thread model interleaves fences",
    "event.rs revoke_handles: no fence": "halting fences too, so it matters only if a third thread halts the run",
    "stop.rs wake_drivers: Acquire to Relaxed": "the fence that follows acquires too. It stays for ThreadSanitizer",
    "stop.rs count_stop: Release to Relaxed": STOP_COUNT,
    "stop.rs is_calm_around: Acquire to Relaxed": STOP_COUNT,
    "stop.rs hand_over: Release to Relaxed": FORWARD_LINK,
    "stop.rs apply: Acquire to Relaxed": FORWARD_LINK,
    "calls.rs raise: Acquire to Relaxed": LOAD_BUFFERING,
    "calls.rs answer: Release to Relaxed": LOAD_BUFFERING,
    "calls.rs request_help: state & POSTED != 0 is true": "only calls that are not worth a wake-up are lost, as P5 allows",
    "calls.rs pass_on_call: no fence": "no model has the preemptions to reach the stale read that it rules out",
    "sleepers.rs search: no fence": "answering a request or parking comes next, and fences too",
    "slot.rs help_nested: no pass_on_call": "the helper has passed the call on once already, on its way into the share",
    "holdings.rs look_ahead: links.last() != Some(&link) is false": ONLY_SLOWER,
    "holdings.rs look_ahead: no flush_decrements": ONLY_SLOWER,
    "holdings.rs await_poll: no release_scheduling_edges": THUNKS_ONLY,
    "holdings.rs await_poll: no unpark": THUNKS_ONLY,
    "event.rs resume: no end_peer_wait": THUNKS_ONLY,
    "event.rs deferring_call_returned: no begin_peer_wait": THUNKS_ONLY,
    "link.rs visit: Release to Relaxed": FENCE_HIDES,
    "link.rs push: Release to Relaxed": FENCE_HIDES,
    "sleepers.rs park_unless: Release to Relaxed": "the parker's fence comes just before, and releases too",
    "requests.rs push: Release to Relaxed": "the deque publishes the request itself, so a taker could only look twice",
    "requests.rs take_from_deques: Acquire to Relaxed": "the same, for the taker",
    "share.rs enter: Acquire to Relaxed (2)": FENCE_FOLLOWS,
}

# The methods whose calls are dropped in these folders, where a call is a statement of its own.
CORE = ["exec", "pool", "roles", "run", "wake"]
CALLS = [
    "answer",
    "begin_offering",
    "begin_peer_wait",
    "call_for_help",
    "call_in_own_place",
    "end_peer_wait",
    "flush_decrements",
    "give_back",
    "pass_on_call",
    "put_back",
    "release_scheduling_edges",
    "request_help",
    "revoke_handles",
    "send_for_followers",
    "take_over",
    "take_over_before",
    "unpark",
    "unpark_after_fence",
    "unpark_drivers",
    "unpark_drivers_after_fence",
    "wait_for_helpers",
    "wake",
    "wake_all",
    "wake_drivers",
]
# For each file, conditions and the value that each is replaced with. Every one must be found.
CHECKS = {
    "batch.rs": {"Admission((word >> 32) as u8).admits(seat, nested)": "true"},
    "calls.rs": {
        "request.has_woken_worker()": "false",
        "state & POSTED != 0": "true",
        "state & !POSTED != 0": "state != 0",
        "self.has_idle_helper()": "true",
    },
    "driver.rs": {"slot.tokens.is_zero()": "false", "self.has_news(true)": "false"},
    "event.rs": {"run.stop_word().is_halted()": "false", "self.is_current(word)": "true"},
    "executor.rs": {"self.scope.participant.is_called_away()": "false"},
    "graphs.rs": {"self.scope.participant.may_leave()": "false"},
    "holdings.rs": {"!offer.is_empty()": "false", "links.last() != Some(&link)": "false"},
    "link.rs": {"self.requests.load(Acquire) == 0": "true"},
    "share.rs": {"Admission((word >> ADMISSION_SHIFT) as u8).admits(seat, nested)": "true"},
    "slot.rs": {"self.seats[seat].batches.iter().all(BatchSlot::is_empty)": "true"},
    "worker.rs": {"self.requests.any()": "false"},
}

WEAKER = {"Acquire": ["Relaxed"], "Release": ["Relaxed"], "AcqRel": ["Acquire", "Release"]}
SITE = re.compile(r"fence\(SeqCst\)|\b(?:Acquire|Release|AcqRel)\b")
CALL = re.compile(rf"\s+[\w.()\[\]]+\.({'|'.join(CALLS)})\(.*\);")
SELECTOR = """
pub(crate) fn is_mutant(number: usize) -> bool {
    use std::sync::atomic::AtomicBool;
    static MUTANT: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    static REACHED: [AtomicBool; 1024] = [const { AtomicBool::new(false) }; 1024];
    if !REACHED[number].swap(true, Relaxed) {
        println!("reached {number}");
    }
    number == *MUTANT.get_or_init(|| std::env::var("MUTANT").map_or(usize::MAX, |number| number.parse().unwrap()))
}
"""


@dataclass
class Instrumenter:
    """Rewrites each ordering, call and check as a choice, and names the mutants in order."""

    mutants: list[str] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)
    found: set[str] = field(default_factory=set)
    place: str = ""
    drops_calls: bool = False

    def add(self, change: str) -> int:
        name = f"{self.place}: {change}"
        self.seen[name] += 1
        self.mutants.append(name if self.seen[name] == 1 else f"{name} ({self.seen[name]})")
        return len(self.mutants) - 1

    def choice(self, match: re.Match[str]) -> str:
        original = match[0]
        if original not in WEAKER:
            return f"if !crate::sync::is_mutant({self.add('no fence')}) {{ {original} }}"
        numbers = {weak: self.add(f"{original} to {weak}") for weak in WEAKER[original]}
        arms = "".join(f"() if crate::sync::is_mutant({n}) => crate::sync::{weak}, " for weak, n in numbers.items())
        return f"match () {{ {arms}() => {original} }}"

    def rewrite_line(self, line: str, checks: dict[str, str]) -> str:
        for check, value in checks.items():
            if check in line:
                self.found.add(check)
                number = self.add(f"{check} is {value}")
                line = line.replace(check, f"(if crate::sync::is_mutant({number}) {{ {value} }} else {{ {check} }})")
        if self.drops_calls and (call := CALL.fullmatch(line)):
            line = f"if !crate::sync::is_mutant({self.add(f'no {call[1]}')}) {{ {line} }}"
        return SITE.sub(self.choice, line)

    def rewrite(self, file: str, text: str) -> str:
        code, mark, tests = text.partition("#[cfg(test)]\nmod tests {")
        lines = []
        for line in code.splitlines():
            if not line.lstrip().startswith(("//", "use ")):
                if function := re.search(r"\bfn (\w+)", line):
                    self.place = f"{file} {function[1]}"
                line = self.rewrite_line(line, CHECKS.get(file, {}))
            lines.append(line)
        return "\n".join(lines) + "\n" + mark + tests


def instrument() -> list[str]:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("target", ".git"))
    instrumenter = Instrumenter()
    for path in sorted((COPY / "src" / "sched").rglob("*.rs")):
        instrumenter.drops_calls = path.parent.name in CORE
        path.write_text(instrumenter.rewrite(path.name, path.read_text()))
    if missing := {check for checks in CHECKS.values() for check in checks} - instrumenter.found:
        sys.exit(f"no such checks: {sorted(missing)}")
    with (COPY / "src" / "sync.rs").open("a") as shim:
        shim.write(SELECTOR)
    return instrumenter.mutants


def build() -> str:
    target = os.environ.get("LOOM_TARGET_DIR", str(COPY.parent / "build"))
    command = [str(COPY / "loom_tests" / "run"), "--no-run", "--message-format=json-render-diagnostics"]
    environment = {**os.environ, "LOOM_TARGET_DIR": target}
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return str(next(path for line in output.splitlines() if (path := json.loads(line).get("executable"))))


def first_failure(binary: str, models: list[str], mutant: int) -> str | None:
    environment = {**os.environ, "RUST_BACKTRACE": "0", "MUTANT": str(mutant)}
    for model in models:
        command = [binary, "--exact", model]
        result = subprocess.run(command, check=False, env=environment, capture_output=True, timeout=SECONDS_PER_MODEL)
        if result.returncode:
            return model
    return None


def quickest_first(binary: str, most_seconds: int) -> dict[str, set[int]]:
    """The models that end within the CPU time, each of which must pass, and the mutants that each reaches."""
    listing = subprocess.run([binary, "--list"], check=True, capture_output=True, text=True).stdout
    seconds, reached = {}, {}
    for model in re.findall(r"^(\S+): test$", listing, re.MULTILINE):
        start = sum(os.times()[2:4])
        command = ["prlimit", f"--cpu={most_seconds}", binary, "--nocapture", "--exact", model]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        if result.returncode == 0:
            reached[model] = set(map(int, re.findall(r"reached (\d+)", result.stdout)))
            seconds[model] = sum(os.times()[2:4]) - start
            print(f"{seconds[model]:5.1f} s  {model}", flush=True)
        elif -result.returncode in (signal.SIGXCPU, signal.SIGKILL):
            print(f"too slow {model}", flush=True)
        else:
            sys.exit(f"{model} fails with no mutation")
    return {model: reached[model] for model in sorted(seconds, key=seconds.__getitem__)}


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--seconds", type=int, default=SECONDS_PER_MODEL)
    parser.add_argument("substrings", nargs="*")
    arguments = parser.parse_args()
    mutants = instrument()
    if arguments.list:
        print("\n".join(mutants))
        return 0
    if stale := SURVIVORS.keys() - mutants:
        print(f"no such mutants: {sorted(stale)}")
        return 1
    binary = build()
    models = quickest_first(binary, arguments.seconds)
    killers: dict[str, set[str]] = {}
    surprises = 0
    for number, name in sorted(enumerate(mutants), key=lambda mutant: mutant[1] in SURVIVORS):
        if arguments.substrings and not any(substring in name for substring in arguments.substrings):
            continue
        # A model that caught one mutant of a file often catches the next.
        likely = killers.setdefault(name.split()[0], set())
        reaching = [model for model, reached in models.items() if number in reached]
        killer = first_failure(binary, sorted(reaching, key=lambda model: model not in likely), number)
        if killer is None:
            print(f"SURVIVED  {name}: {SURVIVORS.get(name, 'unexplained')}", flush=True)
        else:
            likely.add(killer)
            print(f"caught    {name}, by {killer}", flush=True)
        surprises += (killer is None) != (name in SURVIVORS)
    print(f"{surprises} unexpected")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
