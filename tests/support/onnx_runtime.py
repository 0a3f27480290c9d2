"""Runs a model as it is written, from input0.npy and so on to output0.npy and so on."""

import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
inputs = {port.name: np.load(f"input{i}.npy") for i, port in enumerate(session.get_inputs())}
for i, output in enumerate(session.run(None, inputs)):
    np.save(f"output{i}.npy", output)
