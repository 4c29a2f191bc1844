"""Writes the data files of the command line's tests with NumPy, and JAX's exports with its results for them.

Needs JAX, and the safetensors package.
"""

import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import safetensors.numpy
from jax import lax

HERE = Path(__file__).parent


def write_layer_inputs() -> None:
    w = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
    b = np.array([0.5, 0, -1], np.float32)
    x = np.array([10, 1], np.float32)
    np.savez(HERE / "ordered.npz", w, b, x)
    np.savez_compressed(HERE / "awkward.npz", np.asfortranarray(w), b.astype(">f4"), x)
    np.savez(HERE / "named.npz", x=x, w=w, b=b)
    table = np.zeros(2, [(field, "f4", (2,)) for field in "abcdef"])
    labels = np.array("go2"), np.array({"seed": 1}), np.array("2026-01-01", "datetime64[D]"), np.array(b"raw"), table
    np.savez_compressed(
        HERE / "labelled.npz", x=x, v=labels[0], w=w, b=b, notes=labels[1], day=labels[2], tag=labels[3], log=labels[4]
    )
    with zipfile.ZipFile(HERE / "labelled.npz", "a") as archive:
        archive.writestr("README.txt", "Saved after the third trial.")
    np.savez_compressed(HERE / "labelled_in_order.npz", w, b, x, *labels)
    np.save(HERE / "x.npy", x)
    np.save(HERE / "double.npy", x.astype(np.float64))
    np.save(HERE / "text.npy", np.array(["a", "b"]))
    np.save(HERE / "pickled.npy", np.array({"x": 1}))
    safetensors.numpy.save_file({"w": w, "b": b}, HERE / "weights.safetensors")


def write_every_type() -> None:
    types = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16"]
    arrays: list[np.ndarray] = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in types]
    arrays += [np.array(-7, np.int32), np.zeros((0, 2), np.float32)]
    np.savez_compressed(HERE / "types.npz", *arrays)
    (HERE / "types.mlir").write_text(jax.jit(lambda *arrays: arrays).lower(*arrays).as_text())


def write_small_types() -> None:
    """NumPy saves the last as `f1`, and the others as opaque bytes."""
    types = [ml_dtypes.int4, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    arrays: list[np.ndarray] = [np.array([1.5, -3]).astype(dtype) for dtype in types]
    np.savez(HERE / "small.npz", *arrays)
    (HERE / "small.mlir").write_text(jax.jit(lambda *arrays: [x + x for x in arrays]).lower(*arrays).as_text())


def linear_algebra(a: jax.Array) -> list[jax.Array]:
    """Vectors whose sign or phase is free are compared by their magnitudes."""
    wide, adjoint = a[:, 1:], a.conj().mT
    eigenvalues, eigenvectors = jnp.linalg.eig(a)
    u, singular_values, vh = jnp.linalg.svd(wide)
    values, vectors = jnp.linalg.eigh(a)
    return [
        jnp.linalg.cholesky(a @ adjoint),
        *lax.linalg.lu(wide)[:2],
        jnp.linalg.inv(a),
        lax.linalg.triangular_solve(a, wide, transpose_a=True, conjugate_a=True),
        *jnp.linalg.qr(wide.mT, mode="complete"),
        *jax.scipy.linalg.qr(wide, pivoting=True),
        jax.scipy.linalg.qr_multiply(a[0], wide[1])[0],
        lax.linalg.tridiagonal_solve(a[:, 0].at[:, 0].set(0), a[:, 1], a[:, 2].at[:, -1].set(0), a),
        values,
        eigenvalues,
        singular_values,
        *map(jnp.abs, (vectors, eigenvectors, u, vh)),
    ]


def write_linear_algebra() -> None:
    real, imaginary = np.random.default_rng(0).normal(size=(2, 2, 4, 4))
    inputs = real, real + 1j * imaginary
    function = jax.jit(lambda a, b: linear_algebra(a) + linear_algebra(b))
    unstable = ["dgeqp3", "zgeqp3", "dormqr", "zunmqr"]
    allowed = [jax.export.DisabledSafetyCheck.custom_call(f"lapack_{name}_ffi") for name in unstable]
    exported = jax.export.export(function, disabled_checks=allowed)(*inputs)
    (HERE / "linalg.mlirbc").write_bytes(exported.mlir_module_serialized)
    np.savez(HERE / "linalg.npz", *inputs)
    np.savez_compressed(HERE / "linalg.expected.npz", *function(*inputs))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_traceback_in_locations_limit", 0)
    write_layer_inputs()
    write_every_type()
    write_small_types()
    write_linear_algebra()
