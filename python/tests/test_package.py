"""The installed package, with good and bad arguments. The tests run in a folder that has a copy of `examples`."""

import copy
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thunkrt

TRACKER = "examples/tracker.mlir"
PARAMS = {"alpha": 0.5, "beta": 0.25}
STATE = {"position": [0, 0], "speed": [1, 1]}
ENDLESS = b"""func.func @main(%go: tensor<i1> loc("go"), %x: tensor<f32> loc("x")) -> tensor<f32> {
  %0 = stablehlo.while(%y = %x) : tensor<f32>
  cond { stablehlo.return %go : tensor<i1> }
  do { %z = stablehlo.negate %y : tensor<f32>
       stablehlo.return %z : tensor<f32> }
  %1 = stablehlo.add %0, %0 : tensor<f32>
  return %1 : tensor<f32>
}"""


def unary(tensor: str, op: str = "add %x, %x", attributes: str = "") -> thunkrt.Executable:
    text = f"""func.func @main(%x: tensor<{tensor}> {attributes} loc("x")) -> tensor<{tensor}> {{
      %y = stablehlo.{op} : tensor<{tensor}>
      return %y : tensor<{tensor}>
    }}"""
    return thunkrt.load(text.encode())


MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
UNALIGNED = np.frombuffer(b"\0" + MATRIX.tobytes(), np.float32, offset=1).reshape(2, 3)


@pytest.mark.parametrize(
    "value",
    [
        MATRIX,
        UNALIGNED,
        np.asfortranarray(MATRIX),
        np.repeat(MATRIX, 2, axis=1)[:, ::2],
        MATRIX[::-1].copy()[::-1],
        MATRIX.astype(">f4"),
        MATRIX.astype(">f8"),
        MATRIX.astype(np.float64),
        MATRIX.astype(int).tolist(),
        memoryview(MATRIX.data),
    ],
)
def test_every_layout_gives_the_same_result(value: Any) -> None:
    double = unary("2x3xf32")
    for result in double(value), double(x=value), double.runner()(value):
        assert_array_equal(result, 2 * MATRIX, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("i1", "?"), ("i8", "i1"), ("ui16", "u2"), ("i64", "q"), ("f16", "e"), ("f64", "d"), ("complex<f64>", "D")],
)
def test_element_types_keep_their_values(name: str, dtype: str) -> None:
    x = np.array([0, 3]).astype(dtype)
    assert_array_equal(unary(f"2x{name}")(x), x + x, strict=True)


@pytest.mark.parametrize(("name", "one", "two"), [("i4", 1, 2), ("ui2", 1, 2), ("f8E4M3FN", 0x38, 0x40)])
def test_a_small_type_takes_a_byte_for_each_element(name: str, one: int, two: int) -> None:
    double = unary(f"1x{name}")
    dtype = double.signature.inputs[0].dtype
    assert dtype.name in ("int4", "uint2", "float8_e4m3fn", "void8")
    assert double(np.array([one], np.uint8).view(dtype)).view(np.uint8) == two


def test_scalars_empty_arrays_and_bf16() -> None:
    assert_array_equal(unary("i32")(21), np.array(42, np.int32), strict=True)
    assert unary("0x3xf32")(np.zeros((0, 3))).shape == (0, 3)
    double = unary("1xbf16")
    one = np.array([0x3F80], np.uint16).view(double.signature.inputs[0].dtype)
    assert double(one).view(np.uint16) == 0x4000


@pytest.mark.parametrize(
    ("tensor", "value", "message"),
    [
        ("2xf32", np.zeros(3, np.float32), r"argument 0 \(x\): expected f32\[2\], found f32\[3\]"),
        ("2xf32", np.zeros(2, np.int32), r"expected f32\[2\], found i32\[2\]"),
        ("2xf32", 1.0, r"found f32\[\]"),
        ("2xf32", None, "expected numbers, found an array of object"),
        ("2xf32", ["a", "b"], "expected numbers"),
        ("2xf32", [1, [2]], "argument 0"),
        ("f32", 1j, "found complex128"),
        ("i32", 1.5, "found f64"),
        ("i32", np.int64(2**40), "1099511627776 does not fit in int32"),
        ("ui8", -1, "-1 does not fit in uint8"),
        ("i1", 2, "found i64"),
    ],
)
def test_a_wrong_value_is_refused(tensor: str, value: Any, message: str) -> None:
    with pytest.raises(thunkrt.ArgumentError, match=message):
        unary(tensor)(value)


def test_wrong_names_and_counts_are_refused() -> None:
    double = unary("f32")
    calls: list[tuple[Any, Any, str]] = [
        ((), {}, r"no value for argument 0 \(x: f32\[\]\)"),
        ((1, 2), {}, "too many arguments"),
        ((), {"y": 1}, r"no argument named `y`: the program has \(x: f32\[\]\)"),
        ((), {"x": 1, "0": 2}, "given twice"),
    ]
    for args, kwargs, message in calls:
        with pytest.raises(thunkrt.ArgumentError, match=message):
            double(*args, **kwargs)


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("missing.onnx", {}, OSError, "missing.onnx"),
        (b"nonsense", {}, thunkrt.ProgramError, ""),
        (3, {}, TypeError, "PathLike"),
        ("examples/gate.onnx", {}, thunkrt.ArgumentError, "(?s)`samples`.*`dims=`"),
        (TRACKER, {"shapes": {-1: [2]}}, thunkrt.ArgumentError, "a name or a position from 0, found -1"),
        ("examples/gate.onnx", {"dims": {"samples": -1}}, thunkrt.ArgumentError, "length -1"),
        ("examples/gate.onnx", {"shapes": {"audio": [2**40, 2]}}, MemoryError, "tensor-bytes"),
        (TRACKER, {"threads": 0}, thunkrt.ArgumentError, "threads"),
        (TRACKER, {"limits": {"nonsense": 1}}, thunkrt.ArgumentError, "nonsense"),
        (TRACKER, {"freeze": {"params": {"alpha": 1}}}, thunkrt.ArgumentError, r"params\['beta'\]: the dict"),
        (TRACKER, {"feed_back": {"error": "state"}}, thunkrt.ArgumentError, "no counterpart"),
    ],
)
def test_loading_fails_with_the_cause(source: Any, options: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message or None):
        thunkrt.load(source, **options)


def test_a_call_copies_no_argument_and_leaves_it_alone() -> None:
    x = np.ones(1 << 18, np.float32)
    double = unary(f"{x.size}xf32")
    references = sys.getrefcount(x)
    tracemalloc.start()
    result = double(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes <= peak < 1.5 * x.nbytes and sys.getrefcount(x) == references
    assert double(result)[0] == 4 and result[0] == 2 and x[0] == 1


def test_a_donated_argument_is_state_in_a_runner_and_is_never_written() -> None:
    double, x = unary("2xf32", attributes="{tf.aliasing_output = 0 : i32}"), np.ones(2, np.float32)
    runner = double.runner()
    assert [call[0] for call in (double(x), double(x), runner(x), runner(), runner["x"], x)] == [2, 2, 2, 4, 4, 1]


def test_trees_go_in_by_position_name_or_path() -> None:
    tracker, Params = thunkrt.load(TRACKER), namedtuple("Params", ["beta", "alpha"])
    for results in (
        tracker(PARAMS, STATE, [3, 5]),
        tracker(Params(0.25, 0.5), SimpleNamespace(**STATE), np.array([3.0, 5.0])),
        tracker([3, 5], state=STATE, **PARAMS),
        tracker(0.5, 0.25, *STATE.values(), (3, 5)),
        tracker(**{"params.alpha": 0.5, "params/beta": 0.25}, state=STATE, measured=[3, 5]),
    ):
        assert_array_equal(results, [[2, 4], [2, 3], [1.5, 2]])


def test_results_have_names() -> None:
    results = thunkrt.load(TRACKER)(PARAMS, STATE, [3, 5])
    error, _, speed = results
    assert isinstance(results, thunkrt.Results) and results.error is results["result['error']"] is error is results[0]
    assert results.state["speed"] is results["state.speed"] is speed
    assert repr(results).startswith("Results(result['error']=array(") and type(copy.copy(results)) is tuple
    with pytest.raises(AttributeError, match="no result named `nonsense`"):
        _ = results.nonsense


def test_a_runner_carries_a_tree_of_state_and_a_saved_file_remembers_it(tmp_path: Path) -> None:
    thunkrt.load(TRACKER, freeze={"params": PARAMS}, feed_back={"state": "state"}).save(tmp_path / "saved")
    tracker = thunkrt.load(tmp_path / "saved")
    assert [(port.frozen, port.fed_by) for port in tracker.signature.inputs[1:4]] == [
        (True, None),
        (False, 1),
        (False, 2),
    ]
    with pytest.raises(thunkrt.ArgumentError, match="only a runner keeps"):
        tracker(measured=[3, 5])
    runner = tracker.runner()
    runner["state"] = STATE
    first = runner([3, 5])
    assert_array_equal(runner["state"]["speed"], [1.5, 2])
    assert_array_equal(runner([4, 7]), tracker(first.state, [4, 7]))
    assert runner["alpha"] == 0.5
    for wrong in lambda: runner["measured"], runner, lambda: runner([1, 2], alpha=1.0):
        with pytest.raises(thunkrt.ArgumentError):
            wrong()
    runner["measured"] = [0, 0]
    assert runner().error[0] < 0 and runner.latencies.runs == 3


def test_an_open_program_has_a_signature() -> None:
    audio = thunkrt.signature("examples/gate.onnx").inputs[0]
    assert (audio.name, audio.dtype, audio.shape) == ("audio", np.float32, ("samples", "channels"))
    gate = thunkrt.load(Path("examples/gate.onnx"), dims={"samples": 4, "channels": 2})
    assert repr(gate).startswith("<thunkrt.Executable gate(audio: f32[4,2], level: f32[1,2,1]) -> (gated:")
    assert gate.dot().startswith("digraph") and ("<svg" in (gate._repr_svg_() or "")) == bool(shutil.which("dot"))


def test_a_late_run_keeps_the_state() -> None:
    endless = thunkrt.load(ENDLESS, feed_back={0: "x"})
    runner = endless.runner(timeout=0.3)
    assert runner(False, x=1) == 2
    with pytest.raises(thunkrt.DeadlineMissed):
        runner(True)
    assert runner.overrun is not None and runner["x"] == 2 and runner.latencies.missed_deadlines == 1
    lenient = endless.runner(timeout=0, report_deadline_only=True)
    assert lenient(False, x=1) == 2 and lenient.overrun is not None
    with pytest.raises(thunkrt.ArgumentError, match="seconds"):
        endless.runner(timeout=-1)


def test_a_run_releases_the_gil_and_can_be_cancelled() -> None:
    runner = thunkrt.load(ENDLESS).runner()
    with ThreadPoolExecutor(1) as thread:
        endless = thread.submit(runner, True, 1)
        with pytest.raises(thunkrt.RunError, match="in use by another thread"):
            while not endless.done():
                _ = runner.overrun
        runner.cancel()
        assert isinstance(endless.exception(), thunkrt.Cancelled)
    assert runner(False, 1) == 2


def test_threads_share_an_executable() -> None:
    tanh = unary("65536xf32", "tanh %x")
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda x: tanh(np.full(65536, x, np.float32))[-1], range(40)))
    assert_allclose(results, np.tanh(range(40)), rtol=1e-6)


def test_bench_counts_its_runs_and_can_be_interrupted() -> None:
    double = unary("f32")
    times = double.bench({"x": 1}, runs=50)
    assert times.runs == 50 and 0 < times.p50 <= times.p99 and str(times).startswith("50 runs: p50")
    with pytest.raises(thunkrt.ArgumentError, match="no value for argument 0"):
        double.bench()
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        double.bench({"x": 1}, seconds=1e6)
    signal.signal(signal.SIGUSR1, before)


def test_the_command_is_installed() -> None:
    def run(*words: str) -> subprocess.CompletedProcess[str]:
        command = Path(sys.executable).with_name("thunkrt")
        return subprocess.run([command, *words], capture_output=True, text=True, check=False)

    assert run("--version").stdout == f"thunkrt {thunkrt.__version__}\n"
    assert "0.3565" in run("run", "examples/policy.mlir", "-i", "examples/policy_inputs.npz").stdout
    assert '"allocations_per_run":0' in run("bench", "examples/policy.mlir", "-n", "9", "--json").stdout
    assert [run("run", "missing.onnx").returncode, run("nonsense").returncode] == [1, 2]
