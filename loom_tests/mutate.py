#!/usr/bin/env python3
"""Weakens each atomic ordering and removes each fence in turn, and checks that some loom model then fails.

usage: loom_tests/mutate.py [--list] [SUBSTRING]...

A copy of the workspace is built once, with every ordering chosen at run time, so a mutant costs no build.
It exits with 1 if a mutant survives that SURVIVORS does not explain, or if one that it explains is caught.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "mutants" / "workspace"
SECONDS_PER_MODEL = 600

FENCE_FOLLOWS = "the fence in pass_on_call follows and acquires too. It stays for ThreadSanitizer, which ignores fences"
WAKER_LOCK = "it orders the waker's registration, and the model of atomic-waker does that with a lock"
LOAD_BUFFERING = "it keeps a load of the inbox link from reading a later store, and loom never lets a load do that"
FREED_SLOT = "it orders a canceller's use of a run slot before the slot is freed, and loom does not see frees"
FORWARD_LINK = "it publishes a stop word's forward link, which is the standard library's OnceLock and hidden from loom"
SURVIVORS = {
    "parker.rs register: Release to Relaxed": WAKER_LOCK,
    "parker.rs unpark_after_fence: Acquire to Relaxed": WAKER_LOCK,
    "batch.rs claim: Acquire to Relaxed": FENCE_FOLLOWS,
    "seat.rs take_seat: Acquire to Relaxed": FENCE_FOLLOWS,
    "share.rs enter: Acquire to Relaxed": FENCE_FOLLOWS,
    "seat.rs with_seat: Release to Relaxed": "a fence follows and hides it, and no three-thread model interleaves fences",
    "event.rs revoke_handles: no fence": "halting fences too, so it matters only if a third thread halts the run",
    "stop.rs detach: AcqRel to Acquire": FREED_SLOT,
    "stop.rs detach: AcqRel to Release": FREED_SLOT,
    "stop.rs wake_drivers: Acquire to Relaxed": FREED_SLOT,
    "stop.rs wake_drivers: Release to Relaxed": FREED_SLOT,
    "stop.rs hand_over: Release to Relaxed": FORWARD_LINK,
    "stop.rs apply: Acquire to Relaxed": FORWARD_LINK,
    "requests.rs raise: Acquire to Relaxed": LOAD_BUFFERING,
    "requests.rs answer: Release to Relaxed": LOAD_BUFFERING,
    "requests.rs has_woken_worker: no fence": "only calls too small to wake a worker get here, and loom has none",
}

WEAKER = {"Acquire": ["Relaxed"], "Release": ["Relaxed"], "AcqRel": ["Acquire", "Release"]}
SITE = re.compile(r"fence\(SeqCst\)|\b(?:Acquire|Release|AcqRel)\b")
SELECTOR = """
pub(crate) fn mutant() -> usize {
    static MUTANT: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *MUTANT.get_or_init(|| std::env::var("MUTANT").map_or(usize::MAX, |number| number.parse().unwrap()))
}
"""


@dataclass
class Instrumenter:
    """Rewrites each ordering as a choice, and names the mutants in order."""

    mutants: list[str] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)
    place: str = ""

    def add(self, change: str) -> int:
        name = f"{self.place}: {change}"
        self.seen[name] += 1
        self.mutants.append(name if self.seen[name] == 1 else f"{name} ({self.seen[name]})")
        return len(self.mutants) - 1

    def choice(self, match: re.Match[str]) -> str:
        original = match[0]
        if original not in WEAKER:
            return f"if crate::sync::mutant() != {self.add('no fence')} {{ {original} }}"
        arms = "".join(f"{self.add(f'{original} to {weak}')} => crate::sync::{weak}, " for weak in WEAKER[original])
        return f"match crate::sync::mutant() {{ {arms}_ => {original} }}"

    def rewrite(self, file: str, text: str) -> str:
        lines = []
        for line in text.splitlines():
            if not line.lstrip().startswith(("//", "use ")):
                if function := re.search(r"\bfn (\w+)", line):
                    self.place = f"{file} {function[1]}"
                line = SITE.sub(self.choice, line)
            lines.append(line)
        return "\n".join(lines) + "\n"


def instrument() -> list[str]:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("target", ".git"))
    instrumenter = Instrumenter()
    for path in sorted((COPY / "src" / "sched").rglob("*.rs")):
        path.write_text(instrumenter.rewrite(path.name, path.read_text()))
    with (COPY / "src" / "sync.rs").open("a") as shim:
        shim.write(SELECTOR)
    return instrumenter.mutants


def build() -> str:
    target = os.environ.get("LOOM_TARGET_DIR", str(COPY.parent / "build"))
    command = [str(COPY / "loom_tests" / "run"), "--no-run", "--message-format=json-render-diagnostics"]
    environment = {**os.environ, "LOOM_TARGET_DIR": target}
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return str(next(path for line in output.splitlines() if (path := json.loads(line).get("executable"))))


def first_failure(binary: str, models: list[str], mutant: int | None) -> str | None:
    environment = {**os.environ, "RUST_BACKTRACE": "0"} | ({} if mutant is None else {"MUTANT": str(mutant)})
    for model in models:
        command = [binary, "--exact", model]
        result = subprocess.run(command, check=False, env=environment, capture_output=True, timeout=SECONDS_PER_MODEL)
        if result.returncode:
            return model
    return None


def quickest_first(binary: str) -> list[str]:
    """The models, each of which must pass with no mutation. Trying the quick ones first saves most of the work."""
    listing = subprocess.run([binary, "--list"], check=True, capture_output=True, text=True).stdout
    seconds = {}
    for model in re.findall(r"^(\S+): test$", listing, re.MULTILINE):
        start = time.monotonic()
        if first_failure(binary, [model], None):
            sys.exit(f"{model} fails with no mutation")
        seconds[model] = time.monotonic() - start
    return sorted(seconds, key=seconds.__getitem__)


def main(arguments: list[str]) -> int:
    mutants = instrument()
    if "--list" in arguments:
        print("\n".join(mutants))
        return 0
    if stale := SURVIVORS.keys() - mutants:
        print(f"no such mutants: {sorted(stale)}")
        return 1
    binary = build()
    models = quickest_first(binary)
    surprises = 0
    for number, name in sorted(enumerate(mutants), key=lambda mutant: mutant[1] in SURVIVORS):
        if arguments and not any(argument in name for argument in arguments):
            continue
        killer = first_failure(binary, models, number)
        if killer is None:
            print(f"SURVIVED  {name}: {SURVIVORS.get(name, 'unexplained')}", flush=True)
        else:
            print(f"caught    {name}, by {killer}", flush=True)
        surprises += (killer is None) != (name in SURVIVORS)
    print(f"{surprises} unexpected")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
