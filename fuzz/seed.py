"""Fills fuzz/corpus from the tests' fixtures, and writes each target's dictionary there.

Usage: seed.py THUNKRT [FOLDER...], where THUNKRT is the command-line tool and the folders hold more StableHLO text.
Needs JAX. Small seeds go furthest, so every operation of every fixture also becomes a program of its own.
"""

import dataclasses
import hashlib
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "fuzz/corpus"
TARGETS = {
    ".mlir": "stablehlo",
    ".hlo": "hlo",
    ".mlirbc": "bytecode",
    ".exported": "exported",
    ".onnx": "onnx",
    ".thunkrt": "saved",
}
MAX_BYTES = 32 << 10


def keep(target: str, seed: bytes) -> None:
    if len(seed) <= MAX_BYTES:
        (CORPUS / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def single_operations(module: Any) -> Iterator[str]:
    """Programs of one operation each. Those that call a function or use an outer value will not parse."""
    for function in module.body.operations:
        for view in [view for region in function.regions for view in region.blocks[0].operations if view.results]:
            operation = view.operation
            if "called_computations" in operation.attributes:
                continue
            operands = {value.get_name(): value.type for value in operation.operands}
            results = ", ".join(value.get_name() for value in operation.results)
            types = ", ".join(str(value.type) for value in operation.results)
            parameters = ", ".join(f"{name}: {type_}" for name, type_ in operands.items())
            yield f"func.func @main({parameters}) -> ({types}) {{\n{operation}\nreturn {results} : {types}\n}}"


@cache
def wrapper(arguments: int) -> Any:
    """An export that keeps this many arguments, and drops one more."""
    return jax.export.export(jax.jit(lambda *values: sum(values[1:], 0.0)))(*[0.0] * (arguments + 1))


def keep_every_form(module: Any) -> None:
    keep("stablehlo", module.operation.get_asm(print_generic_op_form=True).encode())
    keep("stablehlo", str(module).encode())
    main = next(function for function in module.body.operations if function.attributes["sym_name"].value == "main")
    arguments = len(main.regions[0].blocks[0].arguments)
    bytecode = stablehlo.serialize_portable_artifact_str(str(module), stablehlo.get_current_version())
    keep("bytecode", bytecode)
    keep("exported", bytes(dataclasses.replace(wrapper(arguments), mlir_module_serialized=bytecode).serialize()))
    computation = _jax.mlir.mlir_module_to_xla_computation(str(module), use_tuple_args=False, return_tuple=False)
    keep("hlo", computation.as_hlo_module().to_string().encode())


def attempt(action: Callable[[Any], Any], argument: Any) -> Any:
    """JAX refuses some programs in some forms, and those seeds are done without."""
    try:
        return action(argument)
    except (ir.MLIRError, RuntimeError, ValueError, KeyError, StopIteration):
        return None


def write_dictionaries() -> None:
    source = "".join(path.read_text() for path in sorted((ROOT / "src/import").rglob("*.rs")))
    literals = re.findall(r'"([\w.<>{}@#!=()\[\] -]+)"', source)
    words = {word for literal in literals if literal.count(" ") < 2 or "_" in literal for word in literal.split()}
    for target in TARGETS.values():
        chosen = [] if target == "saved" else sorted(word for word in words if len(word) < 64)
        (CORPUS / f"{target}.dict").write_text(
            "".join(f'"{word}"\n' for word in [*chosen, "\\xff\\xff\\xff\\xff\\x07"])
        )


def main() -> None:
    thunkrt, *folders = sys.argv[1:]
    for target in TARGETS.values():
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
    write_dictionaries()
    files = [path for folder in [ROOT / "tests", *map(Path, folders)] for path in sorted(folder.rglob("*.*"))]
    programs = {}
    with mlir.make_ir_context():
        for path in (path for path in files if path.suffix in TARGETS):
            keep(TARGETS[path.suffix], contents := path.read_bytes())
            if path.suffix == ".exported":
                contents = attempt(lambda file: jax.export.deserialize(bytearray(file)).mlir_module(), contents)
            if path.suffix in (".mlir", ".exported") and contents and (whole := attempt(ir.Module.parse, contents)):
                # One of each op for each list of ranks is enough, since the mutators change sizes and types.
                for text in single_operations(whole):
                    programs[re.sub(r"%\w+|\d+|dense<[^>]*>|(bf|f|ui|i)\d+|complex<\w+>", "", text)] = text
                programs[str(path)] = str(whole)
        for text in programs.values():
            if len(text) <= MAX_BYTES and (module := attempt(ir.Module.parse, text)):
                attempt(keep_every_form, module)
    with TemporaryDirectory() as folder:
        saved = Path(folder) / "seed"
        for seed in (CORPUS / "hlo").iterdir():
            if (
                subprocess.run([thunkrt, "compile", seed, "-o", saved], capture_output=True, check=False).returncode
                == 0
            ):
                keep("saved", saved.read_bytes())


if __name__ == "__main__":
    main()
