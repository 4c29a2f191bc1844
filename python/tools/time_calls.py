"""Times a call from Python against ONNX Runtime's, on one thread, with a model so small that the call is all there is.

It needs the `onnxruntime` package. The figures are medians of alternated rounds.
"""

import argparse
import statistics
import timeit
from pathlib import Path

import numpy as np
import onnxruntime

import thunkrt

ROUNDS, CALLS = 15, 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=Path(__file__).parents[2] / "capi/examples/reach.onnx")
    path = parser.parse_args().model

    ports = thunkrt.signature(path).inputs
    shapes = {port.name: [length if isinstance(length, int) else 1 for length in port.shape or ()] for port in ports}
    inputs = {str(port.name): np.ones(shapes[port.name], port.dtype) for port in ports}
    arrays = tuple(inputs.values())
    model = thunkrt.load(path, shapes=shapes, threads=1)
    runner = model.runner()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    calls = {
        "thunkrt, by position": lambda: model(*arrays),
        "thunkrt, by name": lambda: model(**inputs),
        "thunkrt, a runner": lambda: runner(**inputs),
        "ONNX Runtime": lambda: session.run(names, inputs),
    }
    rounds = [[timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()] for _ in range(ROUNDS)]
    for name, times in zip(calls, zip(*rounds)):
        print(f"{name:22}{statistics.median(times) * 1e6:8.2f} µs")
    print(f"{'thunkrt, the run alone':22}{model.bench(inputs, runs=CALLS).p50 * 1e6:8.2f} µs")


if __name__ == "__main__":
    main()
