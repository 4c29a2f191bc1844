"""Races thunkrt against XLA:CPU on the programs of `programs.py`, and prints a Markdown table.

    pip install jax
    cargo build --release
    python benches/xla/race.py

Each program is exported, and thunkrt's results must agree with XLA's. The two sides then take turns, each with every
core that the process may use: choose them with `taskset`. XLA's time is less JAX's own overhead for a call.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from programs import PROGRAMS, Program

# The greatest error in a result, as a part of its largest element. Integers must be equal.
TOLERANCES = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-8}


@dataclass(frozen=True)
class Row:
    """Times are in nanoseconds."""

    program: Program
    ours: float
    theirs: float
    speed_up: float
    our_compile: float
    their_compile: float


def median_time(function: Callable[..., Any], arguments: Sequence[Any], seconds: float) -> float:
    times: list[int] = []
    end = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter_ns()
        results = function(*arguments)
        for result in results:
            result.block_until_ready()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times)


def idle_twin(arguments: Sequence[Any], results: int) -> Callable[..., Any]:
    """A compiled function with the same arguments and as many results, which does no work."""
    idle = jax.jit(lambda *_: [np.int32(number) for number in range(results)], keep_unused=True)
    return idle.lower(*arguments).compile()


def check(name: str, found: np.ndarray, expected: np.ndarray) -> None:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        sys.exit(f"{name} is {found.dtype}{found.shape}, and {expected.dtype}{expected.shape} on XLA")
    error, allowed = np.abs(found - expected).max(), TOLERANCES.get(expected.dtype, 0) * np.abs(expected).max()
    if not error <= allowed:
        sys.exit(f"{name} differs from XLA's by {error:.3g}, and only {allowed:.3g} is allowed")


def race(program: Program, thunkrt: Path, folder: Path, rounds: int, seconds: float) -> Row:
    function, inputs = program.build(np.random.default_rng(0))
    flat = jax.jit(lambda *arguments: jax.tree.leaves(function(*arguments)), keep_unused=True)
    arguments = jax.device_put(inputs)
    source, given, found = (folder / name for name in ("program.mlir", "inputs.npz", "results.npz"))
    source.write_text(jax.export.export(flat, platforms=["cpu"])(*arguments).mlir_module())
    np.savez(given, *inputs)

    def call(command: str, *options: str | Path) -> str:
        line = [thunkrt, command, source, "--inputs", given, *options]
        done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"`thunkrt {command}` failed on {program.name}")
        return done.stdout

    lowered, start = flat.lower(*arguments), time.perf_counter_ns()
    compiled = lowered.compile()
    their_compile, expected = time.perf_counter_ns() - start, compiled(*arguments)
    call("run", "--output", found)
    with np.load(found) as results:
        for number, result in enumerate(expected):
            check(f"result {number} of {program.name}", results[f"arr_{number}"], np.asarray(result))

    idle, reports, theirs = idle_twin(arguments, len(expected)), [], []
    for _ in range(rounds):
        reports.append(json.loads(call("bench", "--json", "--seconds", str(seconds))))
        theirs.append(median_time(compiled, arguments, seconds) - median_time(idle, arguments, seconds / 10))
    ours = [report["p50_ns"] for report in reports]
    speed_up = statistics.median(their / our for our, their in zip(ours, theirs, strict=True))
    our_compile = statistics.median(report["compile_ns"] for report in reports)
    return Row(program, statistics.median(ours), statistics.median(theirs), speed_up, our_compile, their_compile)


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    built = Path(__file__).resolve().parents[2] / "target" / "release" / "thunkrt"
    names = [program.name for program in PROGRAMS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"race only these, of: {', '.join(names)}")
    parser.add_argument(
        "--thunkrt", type=Path, default=built, help="the command to race [the checkout's release build]"
    )
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each side has [5]")
    parser.add_argument("--seconds", type=float, default=0.3, help="how long a turn lasts [0.3]")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(names)):
        parser.error(f"there is no program called {', '.join(unknown)}")
    if options.rounds < 1 or not options.seconds > 0:
        parser.error("--rounds and --seconds must be above zero")
    if not options.thunkrt.is_file():
        parser.error(f"{options.thunkrt} does not exist: run `cargo build --release`, or give --thunkrt")

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Handing a call to another thread would add to XLA's time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    print("| Kind | Program | Median µs | XLA | Speed-up | Compile ms | XLA |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    speed_ups = []
    with tempfile.TemporaryDirectory() as folder:
        for program in (program for program in PROGRAMS if program.name in (options.names or names)):
            row = race(program, options.thunkrt.resolve(), Path(folder), options.rounds, options.seconds)
            speed_ups.append(row.speed_up)
            times = [figure(row.ours / 1e3), figure(row.theirs / 1e3), f"{row.speed_up:.2f}"]
            compiles = [figure(row.our_compile / 1e6), figure(row.their_compile / 1e6)]
            print("|", " | ".join([program.kind, program.description, *times, *compiles]), "|", flush=True)
    print(
        f"\nAgainst JAX {jax.__version__}, the geometric mean of the speed-ups is "
        f"{statistics.geometric_mean(speed_ups):.1f}, the median {statistics.median(speed_ups):.1f} "
        f"and the least {min(speed_ups):.2f}."
    )


if __name__ == "__main__":
    main()
