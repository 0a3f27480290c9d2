"""Compiles and runs a model as a user would, and compares the outputs with ONNX Runtime's."""

import subprocess
import tempfile

import numpy as np
import onnxruntime


def run_in_tiletune(program, model, runs, outputs, options, dims):
    """The outputs of one run after another, from one package."""
    with tempfile.TemporaryDirectory() as folder:

        def tiletune(*words):
            command = [program, "model", *words, *options]
            subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)

        tiletune("compile", model, "-o", "m.ttpkg", *dims)
        for inputs in runs:
            for i, value in enumerate(inputs.values()):
                np.save(f"{folder}/in{i}.npy", value)
            files = [f"--input={name}=in{i}.npy" for i, name in enumerate(inputs)]
            files += [f"--output={name}=out{i}.npy" for i, name in enumerate(outputs)]
            tiletune("run", "m.ttpkg", "--time=1ms", *files)
            yield from (np.load(f"{folder}/out{i}.npy") for i in range(len(outputs)))


def distance(ours, theirs):
    """As a share of the largest value that is expected, masks apart."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return np.inf
    ours, theirs = ours.astype(float), theirs.astype(float)
    differ = ~np.isclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True)
    if not differ.any():
        return 0
    scale = np.abs(theirs[np.abs(theirs) < 1e30]).max(initial=1e-30)
    return np.nan_to_num(np.abs(ours[differ] - theirs[differ]), nan=np.inf).max() / scale


def judge(program, model, runs, options=(), dims=(), tolerance=1e-3):
    """Whether it matches on the inputs of each run, and a phrase that says how well."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, settings)
    outputs = list(dict.fromkeys(port.name for port in session.get_outputs()))
    theirs = [y for inputs in runs for y in session.run(outputs, inputs)]
    try:
        ours = list(run_in_tiletune(program, model, runs, outputs, options, dims))
    except subprocess.CalledProcessError as error:
        return False, error.stderr.strip() or error.stdout.strip()
    error = max(map(distance, ours, theirs))
    return error <= tolerance, f"off by {error:.0e}"
