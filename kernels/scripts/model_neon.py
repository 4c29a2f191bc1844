"""Models the inner loops of the largest NEON tiles with llvm-mca, and prints the worst one's share of each core's peak.

    python3 kernels/scripts/model_neon.py [--mca PROGRAM] [CORE ...]

It needs Rust's target aarch64-unknown-linux-gnu, but no linker. A core's peak is what the same model gives for the loop's
multiply-adds alone. The model takes every load to hit the first cache. Use LLVM 19 or later: LLVM 14 has no model
of a Neoverse core.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = "aarch64-unknown-linux-gnu"
ITERATIONS = 200
MULTIPLY_ADDS = {
    "f32": r"fmla\s+v\d+\.4s",
    "f64": r"fmla\s+v\d+\.2d",
    "i8": r"sdot\s",
    "u8": r"udot\s",
}


def assembly() -> str:
    """The kernels, compiled as a release build compiles them."""
    folder = ROOT / "target" / "model-neon"
    options = ["--release", "--target", TARGET, "--target-dir", str(folder)]
    subprocess.run(["cargo", "rustc", "-p", "thunkrt-kernels", *options, "--", "--emit=asm"], cwd=ROOT, check=True)
    files = (folder / TARGET / "release" / "deps").glob("thunkrt_kernels-*.s")
    return "".join(file.read_text() for file in files)


def loops(text: str) -> Iterator[list[str]]:
    """The instructions of each loop that has no branch inside it."""
    for label, block in re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+)", text, re.MULTILINE):
        lines = [line.strip() for line in block.splitlines() if not line.strip().startswith((".", "//"))]
        end = next((index for index, line in enumerate(lines) if line.endswith(label)), None)
        if end is not None:
            yield lines[: end + 1]


def cycles(mca: str, core: str, lines: list[str]) -> int:
    command = [mca, f"-mtriple={TARGET}", f"-mcpu={core}", "-mattr=+dotprod", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=True).stdout
    return int(report.partition("Total Cycles:")[2].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mca", default="llvm-mca")
    parser.add_argument("cores", nargs="*", default=["cortex-a76", "neoverse-n1", "neoverse-n2", "neoverse-v2"])
    arguments = parser.parse_args()
    every_loop = list(loops(assembly()))
    print("| Type |", " | ".join(arguments.cores), "|")
    for name, pattern in MULTIPLY_ADDS.items():
        # Floats that are converted from bytes have tiles of their own.
        own = [loop for loop in every_loop if not any(line.startswith("scvtf") for line in loop)]
        pairs = [(loop, [line for line in loop if re.match(pattern, line)]) for loop in own]
        most = max(len(products) for _, products in pairs)
        largest = [(loop, products) for loop, products in pairs if len(products) == most]
        cells = []
        for core in arguments.cores:
            shares = [cycles(arguments.mca, core, alone) / cycles(arguments.mca, core, loop) for loop, alone in largest]
            cells.append(f"{min(shares):.0%}")
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
