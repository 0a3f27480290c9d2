"""Tunes and compiles whole models, and times them in turns with ONNX Runtime."""

import argparse
import ctypes
import math
import os
import random
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networks
import numpy as np
import onnxruntime  # type: ignore[import-not-found]
from native import SETTLE_SECONDS, pinned

from tuner import BUILD, tiletune

NETWORKS = {
    "MiniLM": networks.minilm,
    "ResNet-18": networks.resnet18,
    "MobileNetV2": networks.mobilenet_v2,
    "U-Net": networks.unet,
    "Silero": networks.deployed("silero_vad.onnx"),
    "GTCRN": networks.deployed("gtcrn_simple.onnx"),
    "DTLN": networks.deployed("dtln_1.onnx"),
}
USUAL = ["MiniLM", "ResNet-18", "MobileNetV2"]
# Silero's are 32 ms at 16 kHz, with its context.
DIMS = {"sequence_length": 128, "input_dim1": 576}
INTEGERS = {"input_ids": (100, 1000), "sr": (16000, 16001)}
SAMPLES_A_TURN = 3
SAMPLE_SECONDS = 1e-3

runtime = ctypes.CDLL(str(BUILD / "lib/libtiletune_runtime.so"))
runtime.tiletune_model_open.restype = ctypes.c_void_p
runtime.tiletune_pool_create.restype = ctypes.c_void_p
runtime.tiletune_error.restype = ctypes.c_char_p


def open_session(model: Path, dims: dict[str, int], threads: int) -> Any:
    """With all of its rewrites, and the shapes fixed as ours are."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin throughout a run, but not while it is our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for name, extent in dims.items():
        options.add_free_dimension_override_by_name(name, extent)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def make_input(port: dict[str, Any]) -> Any:
    values = np.random.default_rng(1)
    if port["type"] != "int64":
        return values.normal(size=port["shape"]).astype(port["type"])
    return np.array(values.integers(*INTEGERS.get(port["name"], (1, 2)), port["shape"]))


def bound_call(session: Any, inputs: dict[str, Any], outputs: list[Any]) -> Callable[[], Any]:
    """With its tensors bound ahead as ours are, so that Python takes little of a short call."""
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, y in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


def time_in_turns(calls: list[Callable[[], Any]], seconds: float) -> list[list[float]]:
    """For each call, its best time in each round. The first of a turn only warms the caches."""
    turns: list[tuple[Callable[[], Any], list[float]]] = [(call, []) for call in calls]
    deadline = time.monotonic() + seconds
    with pinned():
        count = math.ceil(SAMPLE_SECONDS / min(timeit.repeat(calls[0], number=1, repeat=3)))
        while time.monotonic() < deadline:
            for call, samples in random.sample(turns, len(turns)):
                time.sleep(SETTLE_SECONDS)
                totals = timeit.repeat(call, number=count, repeat=1 + SAMPLES_A_TURN)
                samples.append(min(totals[1:]) / count)
    return [samples for _, samples in turns]


def compare(model: Path, threads: int, options: argparse.Namespace) -> tuple[float, str]:
    """Our lead, and a row of the table."""
    names = tiletune("model", "stats", model)["missing_dims"]
    dims = {name: DIMS.get(name, 1) for name in names}
    common = [f"--threads={threads}", f"--db={options.db}", *(f"--dim={d}={dims[d]}" for d in dims)]
    common += ["--fast-math"] if options.fast_math else []
    package = options.db.with_name("model.ttpkg")
    start = time.monotonic()
    if not options.no_tuning:
        tiletune("tune", model, *common)
    tiletune("model", "compile", model, "-o", package, *common)
    building = time.monotonic() - start

    session = open_session(model, dims, threads)
    stats = tiletune("model", "stats", model, *(f"--dim={d}={dims[d]}" for d in dims))
    inputs = {port["name"]: make_input(port) for port in stats["inputs"]}
    expected = session.run(None, inputs)
    outputs = [np.zeros_like(output) for output in expected]
    handle = ctypes.c_void_p(runtime.tiletune_model_open(os.fsencode(package), None))
    pool = ctypes.c_void_p(runtime.tiletune_pool_create(threads, None))
    ports = [
        (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        for arrays in (list(inputs.values()), outputs)
    ]
    if not handle or runtime.tiletune_model_run(handle, *ports, pool) != 0:
        sys.exit(runtime.tiletune_error().decode())
    error = max(
        np.abs(x - y).max() / np.abs(y).max() for x, y in zip(outputs, expected, strict=True)
    )
    if not error <= options.tolerance:
        sys.exit(f"{model} is off by {error:.2g} of its largest output")
    ours, theirs = time_in_turns(
        [
            lambda: runtime.tiletune_model_run(handle, *ports, pool),
            bound_call(session, inputs, expected),
        ],
        options.seconds,
    )
    runtime.tiletune_pool_destroy(pool)
    runtime.tiletune_model_close(handle)
    lead = statistics.median(y / x for x, y in zip(ours, theirs, strict=True))
    times = " | ".join(f"{1e3 * statistics.median(t):.3g} ms" for t in (ours, theirs))
    estimate = tiletune("model", "perf", package, "--static", f"--db={options.db}")["seconds"]
    miss = f"{estimate / statistics.median(ours) - 1:+.0%}"
    return lead, f"{threads} | {times} | {lead:.2f} | {error:.0e} | {building:.0f} s | {miss} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"ONNX files, or any of {', '.join(NETWORKS)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--db", type=Path, help="reuse this log, where the default is an empty one")
    parser.add_argument("--no-tuning", action="store_true", help="take the log as it is")
    parser.add_argument("--fast-math", action="store_true")
    parser.add_argument("--seconds", type=float, default=15, help="of timing, for each row")
    parser.add_argument("--tolerance", type=float, default=1e-3)
    options = parser.parse_args()
    files = BUILD / "bench/models"
    files.mkdir(parents=True, exist_ok=True)
    print(f"| model | threads | tiletune | ONNX Runtime {onnxruntime.__version__} | lead |", end="")
    print(" difference | tune and compile | estimate |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    leads = []
    with tempfile.TemporaryDirectory() as folder:
        options.db = options.db or Path(folder) / "bench.db"
        for name in options.models or USUAL:
            model = NETWORKS[name](files) if name in NETWORKS else Path(name)
            for threads in options.threads:
                lead, row = compare(model, threads, options)
                leads.append(lead)
                print(f"| {name} | {row}", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}")


if __name__ == "__main__":
    main()
