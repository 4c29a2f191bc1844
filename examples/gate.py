"""Writes gate.onnx, the noise gate that the README and stream_audio.rs run. It needs the `onnx` package.

A GRU follows the level of each channel, and the gain rises from 0 to 1 as that level passes a threshold. Its weights
are chosen and not trained, so that what the model should do is known.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The share of the level that is kept from one sample to the next is sigmoid(HOLD - ATTACK * (|sample| - level)). So the
# level jumps up to a loud sample, and sinks over some hundreds of quiet ones.
HOLD, ATTACK = 5.0, 10.0
THRESHOLD, STEEPNESS = 0.04, 200.0


def port(name: str, *dims: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)


def main() -> None:
    # A GRU's weights are in the order of its update gate, its reset gate and its candidate.
    constants = {
        "input_weights": np.array([[[-ATTACK], [0], [1]]], np.float32),
        "level_weights": np.array([[[ATTACK], [0], [0]]], np.float32),
        "biases": np.array([[HOLD, 0, 0, 0, 0, 0]], np.float32),
        "threshold": np.array(THRESHOLD, np.float32),
        "steepness": np.array(STEEPNESS, np.float32),
        "feature_axis": np.array([2], np.int64),
        "unit_axes": np.array([1, 3], np.int64),
    }
    recurrent_inputs = ["features", "input_weights", "level_weights", "biases", "", "level"]
    nodes = [
        helper.make_node("Abs", ["audio"], ["rectified"], "rectify"),
        helper.make_node("Unsqueeze", ["rectified", "feature_axis"], ["features"], "add_axis"),
        helper.make_node("GRU", recurrent_inputs, ["followed", "next_level"], "follow", hidden_size=1),
        helper.make_node("Squeeze", ["followed", "unit_axes"], ["levels"], "drop_axes"),
        helper.make_node("Sub", ["levels", "threshold"], ["excess"], "compare"),
        helper.make_node("Mul", ["excess", "steepness"], ["logits"], "sharpen"),
        helper.make_node("Sigmoid", ["logits"], ["gain"], "open"),
        helper.make_node("Mul", ["audio", "gain"], ["gated"], "apply"),
    ]
    graph = helper.make_graph(
        nodes,
        "gate",
        [port("audio", "samples", "channels"), port("level", 1, "channels", 1)],
        [port("gated", "samples", "channels"), port("next_level", 1, "channels", 1)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_suffix(".onnx"))


if __name__ == "__main__":
    main()
