"""Runs JAX's test harnesses on the plugin and on JAX's CPU back end, and compares the results.

It fails if a case crashes on the plugin, or too few agree of those that the CPU back end runs.
Set JAX_ENABLE_X64=1 to add the 64-bit cases.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from harness_worker import Outcome, read_journal

# The largest error allowed in an element, as a share of its magnitude plus the result's median magnitude.
TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 2e-5, "complex64": 2e-5}
TOLERANCE_64 = 1e-11
# The rounding of these grows with their size and conditioning, and goes by the largest element.
FACTORISATIONS = {"cholesky", "custom_linear_solve", "eig", "eigh", "fft", "lu", "qr", "svd", "triangular_solve"}
FACTORISATION_SLACK = 5


def outcomes_on(platform: str, journal: Path, selection: Path, choice: list[str]) -> dict[str, Outcome]:
    """Runs the cases that the journal lacks, in one process unless a case ends it."""
    command = [
        sys.executable,
        str(Path(__file__).with_name("harness_worker.py")),
        str(journal),
        str(selection),
        *choice,
    ]
    recorded = len(read_journal(journal))
    while True:
        status = subprocess.run(command, env={**os.environ, "JAX_PLATFORMS": platform}, check=False).returncode
        outcomes = read_journal(journal)
        if status == 0:
            return outcomes
        if len(outcomes) == recorded:
            raise SystemExit(f"the process for {platform} ended with status {status}, outside any case")
        recorded = len(outcomes)


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return np.conj(np.swapaxes(matrices, -1, -2))


def invariants(group: str, results: list[np.ndarray]) -> list[np.ndarray]:
    """What must agree. Eigenvectors and singular vectors are not unique, so what they multiply to stands for them."""
    if group == "eigh":
        vectors, values = sorted(results, key=lambda result: -result.ndim)
        return [values, (vectors * values[..., None, :]) @ adjoint(vectors), adjoint(vectors) @ vectors]
    if group == "svd" and len(results) == 3:
        values, left, right = sorted(results, key=lambda result: result.ndim)
        rank = values.shape[-1]
        product = (left[..., :rank] * values[..., None, :]) @ right[..., :rank, :]
        return [values, product, adjoint(left) @ left, right @ adjoint(right)]
    if group == "eig":
        values, *sides = results
        # Each eigenvalue's own vector has a free phase, and the order of the eigenvalues is free too.
        sums = [(vectors * values[..., None, :]) @ adjoint(vectors) for vectors in sides]
        return [np.sort(values.real), np.sort(values.imag), *sums]
    return results


def difference(group: str, expected: list[np.ndarray], found: list[np.ndarray]) -> str | None:
    """How the results differ, if they do."""
    if [(one.shape, one.dtype) for one in expected] != [(one.shape, one.dtype) for one in found]:
        return "shapes or types differ"
    for want, got in zip(invariants(group, expected), invariants(group, found)):
        if want.dtype.kind == "b" or "int" in want.dtype.name:
            if not np.array_equal(want, got):
                return "integers differ"
            continue
        tolerance = TOLERANCES.get(want.dtype.name, TOLERANCE_64)
        if want.dtype.itemsize == 1:
            # A float of 8 bits or fewer may be a neighbour of the expected one, and must otherwise be equal.
            got = np.where(np.isfinite(want) & np.isfinite(got) & (np.nextafter(want, got) == got), want, got)
        wide = np.complex128 if want.dtype.kind == "c" else np.float64
        want, got = want.astype(wide), got.astype(wide)
        finite = np.isfinite(want)
        if not np.array_equal(want[~finite], got[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
            return "NaNs or infinities differ"
        if finite.any():
            size, error = np.abs(want[finite]), np.abs(want[finite] - got[finite])
            scale = FACTORISATION_SLACK * size.max() if group in FACTORISATIONS else size + np.median(size)
            if (error > tolerance * scale).any():
                return "values differ"
    return None


def cause(expected: Outcome, found: Outcome) -> str | None:
    """Why a case does not agree, in words that cases of one kind share."""
    if found.status == "ran":
        with np.errstate(all="ignore"):
            problem = difference(expected.group, expected.results, found.results)
        return problem and f"{expected.group}: {problem}"
    message = re.sub(r"\S+:\d+:\d+\)?:? ?", "", found.message.partition("\n")[0])
    return f"{expected.group}: {found.status} {message[:200]}".strip()


def agreeing_when_widened(differing: dict[str, Outcome], scratch: Path) -> list[str]:
    """The cases of small types whose results are those of the CPU back end in a wider type, converted once.

    XLA rounds each step of an op that it expands, such as a triangular solve, to the few bits of a small type.
    """
    choice = ["--widened", f"--matching=^({'|'.join(map(re.escape, differing))})$"]
    widened = outcomes_on("cpu", scratch / "widened.journal", scratch / "widened", choice) if differing else {}
    for name, outcome in widened.items():
        with np.errstate(all="ignore"):
            outcome.results = [wide.astype(ours.dtype) for wide, ours in zip(outcome.results, differing[name].results)]
    return [name for name, one in widened.items() if one.status == "ran" and not cause(one, differing[name])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="run only this many cases, chosen at random")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--matching", default="", help="run only the cases with this regular expression in their names")
    parser.add_argument("--share", type=float, default=0.999, help="how many must agree (default: %(default)s)")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the CPU back end's results between runs")
    parser.add_argument("--journal", type=Path, help="a file that keeps the plugin's results, to resume a run")
    parser.add_argument("--list", action="store_true", help="name every case that does not agree")
    options = parser.parse_args()
    choice = [f"--seed={options.seed}", f"--matching={options.matching}"]
    choice += [f"--sample={options.sample}"] if options.sample is not None else []

    with tempfile.TemporaryDirectory() as scratch:
        cache, selection = options.cache or Path(scratch), Path(scratch, "selection")
        cache.mkdir(parents=True, exist_ok=True)
        bits = 64 if os.environ.get("JAX_ENABLE_X64", "0").lower() in ("1", "y", "yes", "t", "true", "on") else 32
        expected = outcomes_on("cpu", cache / f"cpu-{version('jax')}-x{bits}.journal", selection, choice)
        found = outcomes_on("thunkrt", options.journal or Path(scratch, "thunkrt.journal"), selection, choice)
        names = selection.read_text().split()
        compared = [name for name in names if expected[name].status == "ran"]
        reasons = {name: reason for name in compared if (reason := cause(expected[name], found[name]))}
        ran = {name: found[name] for name in reasons if found[name].status == "ran"}
        widened = agreeing_when_widened(ran, Path(scratch))

    crashed = [name for name in names if found[name].status == "crashed"]
    causes = defaultdict(list)
    for name, reason in reasons.items():
        causes[f"{reason} (but agrees in a wider type)" if name in widened else reason].append(name)
    for reason, cases in sorted(causes.items(), key=lambda item: (-len(item[1]), item[0])):
        print(f"{len(cases):5}  {reason}")
        for name in sorted(cases)[: None if options.list else 1]:
            print(f"{'':9}{name}")
    for name in crashed:
        print(f"crashed: {name}")

    agreed = len(compared) - len(reasons) + len(widened)
    print(f"{len(names)} cases, of which {len(names) - len(compared)} fail on the CPU back end")
    share = agreed / max(len(compared), 1)
    print(
        f"{agreed} of {len(compared)} agree ({share:.2%}), {len(widened)} only in a wider type; {len(crashed)} crashed"
    )
    return 0 if compared and not crashed and agreed >= options.share * len(compared) else 1


if __name__ == "__main__":
    sys.exit(main())
