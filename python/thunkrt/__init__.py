"""Runs ONNX models and JAX exports: `thunkrt.load(path)(observation=x)`."""

from ._errors import ArgumentError, Cancelled, DeadlineMissed, Error, ProgramError, RunError
from ._executable import Executable, Runner, load, signature
from ._ffi import register_ffi_type
from ._latencies import Latencies
from ._native import VERSION
from ._signature import Port, Signature
from ._trees import Results

__version__: str = VERSION

__all__ = [
    "ArgumentError",
    "Cancelled",
    "DeadlineMissed",
    "Error",
    "Executable",
    "Latencies",
    "Port",
    "ProgramError",
    "Results",
    "RunError",
    "Runner",
    "Signature",
    "load",
    "register_ffi_type",
    "signature",
]

# Tracebacks and help() then show the names that a user writes.
for _name in __all__:
    globals()[_name].__module__ = __name__
