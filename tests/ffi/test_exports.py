"""The same library runs an export from the command line, from Python and from C++."""

import gc
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pytest
import thunkrt
from library import COUNT, COUNTER_TYPE, CUBE, PATH, C, assert_same, count, everything, like, on_xla, scale

EVERYTHING = [f"--ffi={symbol}={PATH}:{symbol}" for symbol in ["Describe", "AddPosition"]]
SELF_REGISTERING = "libself_registering.so"


def export(function: Callable[..., Any], *arguments: Any) -> jax.export.Exported:
    targets = ["Describe", "AddPosition", "AddPositionLater", "Scale", "SquareAndWait", "SquareInTasks", "count"]
    unchecked = [jax.export.DisabledSafetyCheck.custom_call(target) for target in targets]
    return jax.export.export(jax.jit(function), disabled_checks=unchecked)(*arguments)


def text_of(function: Callable[..., Any], *arguments: Any) -> bytes:
    return jax.jit(function).lower(*arguments).as_text().encode()


def saved(folder: Path, program: bytes) -> Path:
    path = folder / "program"
    path.write_bytes(program)
    return path


def command(*words: Any, fails: bool = False) -> str:
    done = subprocess.run(["./command", *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == fails, done.stderr
    return done.stderr if fails else done.stdout


FORMS: dict[str, Callable[[], bytes]] = {
    "text": lambda: text_of(everything, CUBE),
    "hlo": lambda: jax.jit(everything).lower(CUBE).as_text("hlo").encode(),
    "bytecode": lambda: export(everything, CUBE).mlir_module_serialized,
    "export": lambda: bytes(export(everything, CUBE).serialize()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_program_and_its_saved_executable(form: str, tmp_path: Path) -> None:
    program, executable = saved(tmp_path, FORMS[form]()), tmp_path / "saved.thunkrt"
    np.save(tmp_path / "x.npy", CUBE)
    command("compile", program, "--custom-call=Describe", "--custom-call=AddPosition", "-o", executable)
    for source in [program, executable]:
        command("run", source, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz", *EVERYTHING)
        assert_same(list(np.load(tmp_path / "y.npz").values()), on_xla(everything, CUBE))


def test_open_shapes() -> None:
    def function(x: Any) -> Any:
        return like("AddPosition", x, input_layouts=[(2, 1, 0)])(x, in_place=False)

    program = export(function, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3, 4"), np.float32)).serialize()
    loaded = thunkrt.load(bytes(program), dims={"n": 2}, ffi={"AddPosition": C.AddPosition})
    assert_same(loaded(CUBE), on_xla(function, CUBE))


def test_our_side_of_a_call_allocates_nothing(tmp_path: Path) -> None:
    def function(x: Any) -> Any:
        return everything(like("SquareAndWait", x)(x))

    np.save(tmp_path / "x.npy", CUBE)
    handlers = [*EVERYTHING, f"--ffi=SquareAndWait={PATH}:SquareAndWait"]
    program = saved(tmp_path, text_of(function, CUBE))
    report = command("bench", program, "-i", tmp_path / "x.npy", "--seconds=0.1", "--threads=2", *handlers)
    assert re.search(r"^allocations +0\b", report, re.MULTILINE), report


def test_states_and_refusals_on_the_command_line(tmp_path: Path) -> None:
    program, counter = saved(tmp_path, text_of(count)), f"--ffi-type={PATH}:CounterId,CounterInfo"
    stages = f"--ffi=count={PATH}:CountLast,instantiate=MakeCounter,prepare=Prepare,initialize=Initialize"
    assert "500" in command("run", program, stages, counter)
    assert "-5" in command("run", program, "--ffi", SELF_REGISTERING)
    for options, reason in [
        ([], "`count` has no handler: load the one that was written for jax.ffi with `--ffi"),
        ([stages], "must be registered"),
        ([f"--ffi=count={PATH}:Count", counter], "no function for the stage `instantiate` has set one"),
        ([f"--ffi=count={PATH}:CountForHost", counter], "no user data of this type"),
        ([f"--ffi=count={PATH}:FromTheFuture"], "compiled for version 7."),
        ([f"--ffi=count={PATH}:Cuont"], "does not export `Cuont`"),
        ([f"--ffi=count={PATH}:Count,begin=MakeCounter"], "`begin` is not one of the stages"),
        (["--ffi=count=./libnone.so:Count"], "cannot load the library ./libnone.so"),
        ([f"--ffi={PATH}"], "registers no handler"),
        ([f"--ffi={PATH}:Count"], "write it as TARGET=LIBRARY:SYMBOL"),
    ]:
        assert reason in command("run", program, *options, fails=True)


def test_python_takes_what_jax_takes() -> None:
    assert_same(thunkrt.load(text_of(scale, CUBE), ffi={"Scale": jax.ffi.pycapsule(C.Scale)})(CUBE), 2 * CUBE)
    thunkrt.register_ffi_type(COUNTER_TYPE)
    counter = thunkrt.load(text_of(count), ffi={"count": COUNT})
    assert [counter(), counter()] == [5, 6]
    # The library registers only when it is first loaded.
    for _ in range(2):
        assert thunkrt.load(text_of(count), ffi_libraries=[SELF_REGISTERING])() == -5
    with pytest.raises(thunkrt.ProgramError, match=r"`count` has no handler.*`ffi=\{target: handler\}`"):
        thunkrt.load(text_of(count))
    for wrong, reason in [("Count", "expected a capsule"), ({"instantiate": C.MakeCounter}, "no stage `execute`")]:
        with pytest.raises(thunkrt.ArgumentError, match=reason):
            thunkrt.load(text_of(count), ffi={"count": wrong})


def test_only_the_first_state_outlasts_a_call() -> None:
    thunkrt.register_ffi_type(COUNTER_TYPE)
    stages = {"instantiate": C.MakeCounter, "prepare": C.Prepare, "initialize": C.Initialize, "execute": C.CountLast}
    gc.collect()
    before = C.LiveCounters()
    runner = thunkrt.load(text_of(count), ffi={"count": stages}).runner()
    assert [runner(), runner(), C.LiveCounters()] == [500, 600, before + 1]
    del runner
    assert C.LiveCounters() == before


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("target", ["SquareAndWait", "SquareInTasks"])
def test_tasks_finish_on_any_pool(target: str, threads: int) -> None:
    program = text_of(lambda x: like(target, x)(x), CUBE)
    square = thunkrt.load(program, threads=threads, ffi={target: getattr(C, target)})
    for offset in range(4):
        assert_same(square(CUBE + offset), (CUBE + offset) ** 2)


def test_a_late_run_waits_for_the_handler_that_has_its_buffers() -> None:
    program = text_of(lambda x: like("AddPositionLater", x)(x), CUBE)
    runner = thunkrt.load(program, threads=1, ffi={"AddPositionLater": C.AddPositionLater}).runner(timeout=0.01)
    for _ in range(2):
        with pytest.raises(thunkrt.DeadlineMissed):
            runner(CUBE)
        assert C.LateCalls() == 0


def test_cpp(tmp_path: Path) -> None:
    words = ["./host", str(saved(tmp_path, text_of(count))), SELF_REGISTERING]
    missing, unregistered, *counts = subprocess.run(
        words, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert "`thunkrt_options_ffi_handler`" in missing
    assert "must be registered" in unregistered
    assert counts == ["5 6", "40 41", "-5 -5"]
