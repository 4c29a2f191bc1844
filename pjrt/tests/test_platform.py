"""Code that asks for the platform finds a CPU, and still runs on the plugin."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from back_ends import OURS, THEIRS, assert_agrees
from jax import export
from mujoco import mjx

MATRIX = (np.eye(20) * 30 + np.arange(400).reshape(20, 20) % 3).astype(np.float32)

PENDULUM_AND_BALL = """
<mujoco>
  <worldbody>
    <geom type="plane" size="2 2 .1"/>
    <body pos="0 0 1"><joint axis="0 1 0"/><geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/></body>
    <body pos="1 0 .051"><freejoint/><geom size=".05"/></body>
  </worldbody>
</mujoco>
"""


def test_the_platform_is_the_cpu():
    x = jnp.ones(2)
    assert (jax.default_backend(), x.device.platform, export.default_export_platform()) == ("cpu",) * 3
    assert x.device == OURS != THEIRS


def test_mjx_steps_a_model_as_mujoco_does():
    model = mujoco.MjModel.from_xml_string(PENDULUM_AND_BALL)
    expected = mujoco.MjData(model)
    placed, data = mjx.put_model(model), mjx.put_data(model, expected)
    step = jax.jit(lambda data: mjx.step(placed, data))
    for _ in range(30):
        data = step(data)
        mujoco.mj_step(model, expected)
    assert data.qpos.device == OURS
    assert expected.ncon == 1
    np.testing.assert_allclose(data.qpos, expected.qpos, atol=1e-5)


@pytest.mark.parametrize("platforms", [None, ["cpu"], ["cuda", "cpu", "tpu"]], ids=str)
@pytest.mark.parametrize("shape", ["20, 3", "20, n"])
def test_an_export_can_be_called_and_differentiated(platforms, shape):
    argument = jax.ShapeDtypeStruct(export.symbolic_shape(shape), np.float32)
    exported = export.export(jax.jit(lambda x: jnp.linalg.solve(MATRIX, jnp.sin(x))), platforms=platforms)(argument)
    loaded = export.deserialize(exported.serialize(vjp_order=1))
    assert_agrees(loaded.call, MATRIX[:, :3])
    assert_agrees(jax.jit(jax.grad(lambda x: loaded.call(x).sum())), MATRIX[:, :3])


def test_an_export_for_another_platform_is_refused():
    exported = export.export(jax.jit(jnp.sin), platforms=["tpu"])(MATRIX)
    with pytest.raises(ValueError, match="exported for platforms"):
        exported.call(MATRIX)


def test_the_lowered_text_is_that_of_the_cpu_back_end():
    def text():
        return jax.jit(lambda x: jax.debug.print("{}", jnp.linalg.cholesky(x))).lower(MATRIX).as_text()

    with jax.default_device(THEIRS):
        theirs = text()
    assert text() == theirs


def test_one_function_serves_both_back_ends_in_turn():
    function = jax.jit(lambda x: jax.pure_callback(np.negative, x, x) @ MATRIX)
    for device in [OURS, THEIRS] * 3:
        result = function(jax.device_put(MATRIX, device))
        assert result.device == device
        np.testing.assert_array_equal(result, -MATRIX @ MATRIX)


def test_dlpack_shares_an_array_that_outlives_its_donation():
    x = jnp.arange(6.0).reshape(2, 3)
    shared = np.from_dlpack(x)
    assert shared.ctypes.data == x.unsafe_buffer_pointer()
    y = jax.jit(jnp.negative, donate_argnums=0)(x)
    del x
    assert shared.tolist() == (-y).tolist() == [[0, 1, 2], [3, 4, 5]]
