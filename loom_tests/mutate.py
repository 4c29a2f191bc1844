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
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "mutants" / "workspace"
SECONDS_PER_MODEL = 600

SURVIVORS: dict[str, str] = {}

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
        if subprocess.run(command, env=environment, capture_output=True, timeout=SECONDS_PER_MODEL).returncode:
            return model
    return None


def main(arguments: list[str]) -> int:
    mutants = instrument()
    if "--list" in arguments:
        print("\n".join(mutants))
        return 0
    if stale := SURVIVORS.keys() - mutants:
        print(f"no such mutants: {sorted(stale)}")
        return 1
    binary = build()
    listing = subprocess.run([binary, "--list"], check=True, capture_output=True, text=True).stdout
    models = re.findall(r"^(\S+): test$", listing, re.MULTILINE)
    seconds = {}
    for model in models:
        before = sum(os.times()[2:4])
        if first_failure(binary, [model], None):
            print(f"{model} fails with no mutation")
            return 1
        seconds[model] = sum(os.times()[2:4]) - before
    models.sort(key=seconds.__getitem__)
    surprises = 0
    for number, name in enumerate(mutants):
        if arguments and not any(argument in name for argument in arguments):
            continue
        killer = first_failure(binary, models, number)
        if killer:
            # A model that caught one mutant is likely to catch the next.
            models.insert(0, models.pop(models.index(killer)))
            print(f"caught    {name}, by {killer}", flush=True)
        else:
            print(f"SURVIVED  {name}: {SURVIVORS.get(name, 'unexplained')}", flush=True)
        surprises += (killer is None) != (name in SURVIVORS)
    print(f"{surprises} unexpected")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
