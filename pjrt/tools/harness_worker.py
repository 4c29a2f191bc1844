"""Runs JAX's test harnesses on the back end that JAX_PLATFORMS selects. compare_harnesses.py starts it.

Each outcome is appended to a journal, after a mark that says which case has begun, so a crash loses nothing and
names its case.
"""

from __future__ import annotations

import argparse
import os
import pickle
import random
import re
import signal
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

# JAX has no harnesses for the small types, so some of a wider type's are run again with their arguments converted.
EIGHT_BITS = ("e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
SMALL_TYPES = {
    "bfloat16": ("float4_e2m1fn", *(f"float8_{layout}" for layout in EIGHT_BITS)),
    "int8": ("int2", "int4"),
    "uint8": ("uint2", "uint4"),
}
# How many harnesses of each group each small type gets.
CASES_PER_SMALL_TYPE = 2
# A case that has used this much processor time is taken to hang. The signal ends the process, which counts as a crash.
CPU_SECONDS_PER_CASE = 120


@dataclass
class Outcome:
    """What one case did on one back end."""

    group: str
    status: str  # "ran", "raised" or "crashed"
    message: str = ""
    results: list[np.ndarray] = field(default_factory=list)


def read_journal(path: Path) -> dict[str, Outcome]:
    """The last record of each case. One that began and has no later record crashed."""
    outcomes: dict[str, Outcome] = {}
    if path.exists():
        with path.open("r+b") as file:
            while True:
                end = file.tell()
                try:
                    name, fields = pickle.load(file)
                except (EOFError, pickle.UnpicklingError):
                    file.truncate(end)
                    break
                outcomes[name] = Outcome(**fields)
    return outcomes


@dataclass
class Narrowed:
    """A harness whose arguments of one type are converted to a small type."""

    harness: Any
    wide: str
    small: str
    # The type in which the converted values are given to it.
    computed: str

    def __getattr__(self, name: str) -> Any:
        return getattr(self.harness, name)

    def _narrowed(self, argument: Any) -> Any:
        if isinstance(argument, (np.ndarray, np.generic)):
            return argument.astype(self.small).astype(self.computed) if argument.dtype == self.wide else argument
        is_type = isinstance(argument, np.dtype) or (isinstance(argument, type) and issubclass(argument, np.generic))
        return np.dtype(self.computed) if is_type and np.dtype(argument) == self.wide else argument

    def dyn_args_maker(self, random: np.random.RandomState) -> list[Any]:
        return list(map(self._narrowed, self.harness.dyn_args_maker(random)))

    def dyn_fun(self, *arguments: Any) -> Any:
        return self.harness.fun(*map(self._narrowed, self.harness._args_from_dynargs(arguments)))


def narrowed_harnesses(named: dict[str, Any], widened: bool) -> dict[str, Narrowed]:
    groups = defaultdict(list)
    for name, harness in sorted(named.items()):
        if harness.dtype is not None:
            groups[np.dtype(harness.dtype).name, harness.group_name].append(name)
    return {
        f"{name}_as_{small}": Narrowed(
            named[name], wide, small, wide.replace("bfloat16", "float32") if widened else small
        )
        for (wide, group), names in groups.items()
        for small in SMALL_TYPES.get(wide, ())
        for name in random.Random(group + small).sample(names, min(len(names), CASES_PER_SMALL_TYPE))
    }


def all_harnesses(widened: bool) -> dict[str, Any]:
    """By name. JAX gives a few cases the same name, so repeats are numbered."""
    sys.argv[1:] = []  # Importing the harnesses parses the command line.
    np.random.seed(0)  # It also draws some arguments from the global generator.
    from jax._src.internal_test_util import test_harnesses

    seen: Counter[str] = Counter()
    named = {}
    for harness in test_harnesses.all_harnesses:
        seen[harness.fullname] += 1
        repeat = seen[harness.fullname]
        named[harness.fullname + (f"#{repeat}" if repeat > 1 else "")] = harness
    return narrowed_harnesses(named, widened) | ({} if widened else named)


def without_freedom(harness: Any, arguments: list[Any], results: list[np.ndarray]) -> list[np.ndarray]:
    """Takes out of the results what a back end may choose: the order of ties, in a sort that is not stable."""
    if harness.group_name == "approx_top_k":
        values, positions = results
        are_distinct = (np.diff(np.sort(positions)) > 0).all()
        return [values, np.take_along_axis(arguments[0], positions, -1), np.array(are_distinct)]
    if harness.group_name == "sort" and not harness.params["is_stable"] and len(results) > harness.params["num_keys"]:
        axis, keys = harness.params["dimension"], harness.params["num_keys"]
        order = np.lexsort([result.astype(np.float64) for result in reversed(results)], axis)
        return results[:keys] + [np.take_along_axis(result, order, axis) for result in results[keys:]]
    return results


def run(name: str, harness: Any) -> Outcome:
    import jax

    def as_data(value: Any) -> np.ndarray:
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return np.array(jax.random.key_data(value) if is_key else value)

    try:
        arguments = harness.dyn_args_maker(np.random.RandomState(zlib.crc32(name.encode())))
        results = list(map(as_data, jax.tree.leaves(jax.jit(harness.dyn_fun)(*arguments))))
        return Outcome(harness.group_name, "ran", results=without_freedom(harness, arguments, results))
    except Exception as error:
        return Outcome(harness.group_name, "raised", f"{type(error).__name__}: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("journal", type=Path)
    parser.add_argument("selection", type=Path, help="where to write the names of the selected cases")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--matching", default="")
    parser.add_argument("--widened", action="store_true", help="run the cases of small types, in wider ones")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    harnesses = all_harnesses(options.widened)
    names = sorted(name for name in harnesses if re.search(options.matching, name))
    random.Random(options.seed).shuffle(names)
    names = names[: options.sample]
    options.selection.write_text("\n".join(names))

    import jax

    jax.devices()  # A back end that cannot start is an error of the whole run.
    done = read_journal(options.journal)
    with options.journal.open("ab") as journal:

        def record(name: str, outcome: Outcome) -> None:
            journal.write(pickle.dumps((name, vars(outcome))))
            journal.flush()

        for count, name in enumerate((name for name in names if name not in done), start=1):
            record(name, Outcome(harnesses[name].group_name, "crashed"))
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
            record(name, run(name, harnesses[name]))
            signal.setitimer(signal.ITIMER_PROF, 0)
            if count % 500 == 0:
                print(f"{os.environ.get('JAX_PLATFORMS')}: {count} cases", file=sys.stderr)
                jax.clear_caches()


if __name__ == "__main__":
    main()
