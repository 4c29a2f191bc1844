"""The plugin and JAX's own CPU back end, which have the same platform and differ in their devices."""

import jax
import numpy as np

OURS = jax.devices("thunkrt")[0]
THEIRS = jax.devices("cpu")[0]


def assert_agrees(function, *arguments, tolerance=1e-4):
    found = jax.tree.leaves(function(*arguments))
    with jax.default_device(THEIRS):
        expected = jax.tree.leaves(function(*arguments))
    assert len(found) == len(expected) > 0
    for ours, theirs in zip(found, expected):
        assert (ours.device, theirs.device, ours.dtype) == (OURS, THEIRS, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
