"""Writes reach.onnx and brake.onnx, the two policies of controller.cpp. It needs the `onnx` package.

Each takes the angles and speeds of four joints, and smooths its torques with the ones before, which are its state. The
weights are chosen and not trained, so that what a policy should do is known.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

JOINTS, MOST_TORQUE, SMOOTHING = 4, 50.0, 0.5


def port(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])


def write(name: str, stiffness: float, damping: float) -> None:
    """A spring that pulls each joint to an angle of 1, and a damper."""
    constants = {
        "weights": np.vstack([-stiffness * np.eye(JOINTS), -damping * np.eye(JOINTS)]) / MOST_TORQUE,
        "bias": np.full(JOINTS, stiffness / MOST_TORQUE),
        "scale": np.array(MOST_TORQUE * (1 - SMOOTHING)),
        "smoothing": np.array(SMOOTHING),
    }
    nodes = [
        helper.make_node("Gemm", ["observation", "weights", "bias"], ["wanted"]),
        helper.make_node("Tanh", ["wanted"], ["limited"]),
        helper.make_node("Mul", ["limited", "scale"], ["new"]),
        helper.make_node("Mul", ["last_action", "smoothing"], ["old"]),
        helper.make_node("Add", ["new", "old"], ["action"]),
    ]
    graph = helper.make_graph(
        nodes,
        name,
        [port("observation", 2 * JOINTS), port("last_action", JOINTS)],
        [port("action", JOINTS)],
        [numpy_helper.from_array(value.astype(np.float32), key) for key, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name(f"{name}.onnx"))


if __name__ == "__main__":
    write("reach", stiffness=10, damping=1)
    write("brake", stiffness=0, damping=40)
