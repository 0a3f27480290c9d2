"""tiletune and the other runtimes as calls that can be timed in turns."""

import math
import random
import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-not-found]
import openvino  # type: ignore[import-not-found]
from ai_edge_litert.interpreter import Interpreter  # type: ignore[import-not-found]
from native import SETTLE_SECONDS, pinned

from tiletune import Session

Call = Callable[[], Any]
Inputs = dict[str, Any]

SAMPLES_A_TURN = 3
SAMPLE_SECONDS = 1e-3
# A longer call warms the caches by itself, and evens out the noise.
LONG_CALL_SECONDS = 0.03


@dataclass
class Runner:
    call: Call
    outputs: list[Any]


def in_tiletune(package: Path, inputs: Inputs) -> Runner:
    session = Session(package)
    return Runner(lambda: session.run(inputs), list(session.run(inputs).values()))


def open_session(model: Path, dims: dict[str, int], threads: int) -> Any:
    """With all of its rewrites, and the shapes fixed as ours are."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin throughout a run, but not while it is our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for name, extent in dims.items():
        options.add_free_dimension_override_by_name(name, extent)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def in_onnx_runtime(session: Any, inputs: Inputs) -> Runner:
    """Its tensors are bound ahead, so that Python takes little of a short call."""
    outputs = session.run(None, inputs)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, y in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return Runner(lambda: session.run_with_iobinding(binding), outputs)


def open_in_openvino(model: Any, threads: int, precision: str = "f32") -> Any:
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    return openvino.Core().compile_model(model, "CPU", settings).create_infer_request()


def in_openvino(path: Path, inputs: Inputs, threads: int, precision: str) -> Runner:
    model = openvino.Core().read_model(path)
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    request = open_in_openvino(model, threads, precision)
    outputs = list(request.infer(inputs).values())
    return Runner(lambda: request.infer(share_outputs=True), outputs)


def in_litert(path: Path, inputs: Inputs, threads: int) -> Runner:
    """On XNNPACK. Images come with their channels last, as its models are usually made."""
    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    ports = sorted(interpreter.get_input_details(), key=lambda port: port["name"])
    for port, array in zip(ports, inputs.values(), strict=True):
        given = array if tuple(port["shape"]) == array.shape else np.moveaxis(array, 1, -1)
        scale, zero_point = port["quantization"]
        if scale != 0:
            given = np.clip(np.rint(given / scale) + zero_point, -128, 127)
        interpreter.set_tensor(port["index"], given.astype(port["dtype"]))
    interpreter.invoke()
    outputs = []
    for port in interpreter.get_output_details():
        scale, zero_point = port["quantization"]
        values = interpreter.get_tensor(port["index"]).astype(np.float32)
        outputs.append((values - zero_point) * (scale or 1))
    return Runner(interpreter.invoke, outputs)


def difference(outputs: list[Any], expected: list[Any]) -> float:
    """As a share of the largest value."""
    return max(
        float(np.abs(x - y).max(initial=0) / np.abs(y).max(initial=1e-30))
        for x, y in zip(outputs, expected, strict=True)
    )


def time_in_turns(calls: list[Call], seconds: float) -> list[list[float]]:
    """For each call, its best time in each round. The first of a turn only warms the caches."""
    turns: list[tuple[Call, list[float]]] = [(call, []) for call in calls]
    deadline = time.monotonic() + seconds
    with pinned():
        once = min(timeit.repeat(calls[0], number=1, repeat=3))
        count = math.ceil(SAMPLE_SECONDS / once)
        repeat = 1 + (SAMPLES_A_TURN if once < LONG_CALL_SECONDS else 1)
        while time.monotonic() < deadline or not turns[0][1]:
            for call, samples in random.sample(turns, len(turns)):
                time.sleep(SETTLE_SECONDS)
                totals = timeit.repeat(call, number=count, repeat=repeat)
                samples.append(min(totals[1:]) / count)
    return [samples for _, samples in turns]


def ratio(times: list[float], to: list[float]) -> float:
    return statistics.median(x / y for x, y in zip(times, to, strict=True))
