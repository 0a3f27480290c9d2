"""Tunes and exports each shape for Vulkan, and times it in turns with a naive shader and peers.

ncnn and cuBLAS (through PyTorch) take part where they can be imported.
"""

import argparse
import csv
import ctypes
import importlib
import importlib.util
import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tuner

Floats = NDArray[np.float32]

# One thread for each output, which reads a row and a column of floats from global memory.
NAIVE = "tile_m={0}x1,tile_n={0}x1,tile_k=1x1,split_k=1,vector=1,pack=no,stage=none"

runtime = ctypes.CDLL(str(tuner.BUILD / "lib/libtiletune_runtime.so"))
runtime.tiletune_open.restype = ctypes.c_void_p
runtime.tiletune_error.restype = ctypes.c_char_p


@dataclass
class Contender:
    # One call, waited for, and the output of the last.
    run: Callable[[], object]
    result: Callable[[], Floats]
    samples: list[float] = field(default_factory=list)

    def sample(self) -> None:
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < 5e-3:
            self.run()
            calls += 1
        self.samples.append((time.perf_counter() - start) / calls)


def tiletune(*arguments: str | Path) -> Any:
    return tuner.tiletune(*arguments, "--device", "vulkan")


class Exported:
    def __init__(self, workload: str, data: Floats, weight: Floats, *options: str | Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            tiletune("export", workload, *options, "--name", "kernel", "-o", folder)
            package = (Path(folder) / "kernel.ttpkg").read_bytes()
        size = ctypes.c_size_t(len(package))
        self.program = ctypes.c_void_p(runtime.tiletune_open(package, size, None, 0))
        if not self.program:
            sys.exit(runtime.tiletune_error().decode())
        self.data = data
        self.out = np.empty((len(data), weight.size // data.shape[1]), np.float32)
        self.copy(runtime.tiletune_write, b"weight", weight)
        self.copy(runtime.tiletune_write, b"data", data)

    def __del__(self) -> None:
        runtime.tiletune_close(self.program)

    def call(self, function: Any, *arguments: Any) -> None:
        if function(self.program, *arguments) != 0:
            sys.exit(runtime.tiletune_error().decode())

    def copy(self, function: Any, name: bytes, array: Floats) -> Floats:
        self.call(function, name, ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes))
        return array

    def read(self) -> Floats:
        return self.copy(runtime.tiletune_read, b"out", self.out)

    def round_trip(self) -> None:
        self.copy(runtime.tiletune_write, b"data", self.data)
        self.call(runtime.tiletune_run)
        self.read()

    def resident(self) -> Contender:
        return Contender(lambda: self.call(runtime.tiletune_run), self.read)


def naive_shaders(shape: str, data: Floats, weight: Floats) -> Iterator[Contender]:
    for layout, laid_out in (("nk", weight), ("kn", weight.T.copy())):
        for side in (8, 16):
            workload = f"dense:{shape},layout={layout}"
            yield Exported(workload, data, laid_out, "--config", NAIVE.format(side)).resident()


def ncnn_layer(layer: str, data: Floats, weight: Floats, by_channel: bool = False) -> Contender:
    """Its Python interface keeps no tensor on the GPU, so a call uploads and downloads."""
    ncnn = importlib.import_module("ncnn")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, "use_" + option, False)
    net.set_vulkan_device(ncnn.get_default_gpu_index())
    with tempfile.NamedTemporaryFile() as model:
        model.write(bytes(4) + weight.tobytes())
        model.flush()
        net.load_param_mem(f"7767517\n2 2\nInput in 0 1 in\n{layer}\n")
        net.load_model(model.name)
    given = data.T.reshape(-1, 1, len(data)).copy() if by_channel else data
    # A Mat of ncnn's own making, whose channels are aligned as its shaders expect.
    tensor = ncnn.Mat(*reversed(given.shape))
    np.asarray(tensor)[...] = given
    last: list[Any] = []

    def run() -> None:
        last[:] = [net.create_extractor()]
        last[0].input("in", tensor)
        last.append(last[0].extract("out")[1])

    def result() -> Floats:
        out = np.array(last.pop(), np.float32)
        return out.reshape(len(weight), -1).T if by_channel else out

    return Contender(run, result)


def ncnn_layers(data: Floats, weight: Floats) -> Iterator[Contender]:
    n, k = weight.shape
    yield ncnn_layer(f"Gemm op 1 1 in out 3=1 5=1 6=1 8={n} 9={k} 10=-1", data, weight)
    rows = data[0] if len(data) == 1 else data
    yield ncnn_layer(f"InnerProduct op 1 1 in out 0={n} 2={n * k}", rows, weight)
    yield ncnn_layer(f"Convolution op 1 1 in out 0={n} 1=1 6={n * k}", data, weight, True)


def cublas_calls(data: Floats, weight: Floats) -> Iterator[Contender]:
    torch = importlib.import_module("torch")
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b = torch.from_numpy(data).cuda(), torch.from_numpy(weight).cuda()
    out = a.new_empty((len(data), len(weight)))

    def times(right: Any) -> Contender:
        return Contender(
            lambda: (torch.mm(a, right, out=out), torch.cuda.synchronize()),
            lambda: out.cpu().numpy(),
        )

    yield from (times(b.T), times(b.T.contiguous()))


def time_in_turns(contenders: list[Contender], seconds: float, rounds: int) -> list[float]:
    for contender in contenders:
        contender.samples.clear()
    deadline = time.monotonic() + seconds
    while len(contenders[0].samples) < rounds or time.monotonic() < deadline:
        for contender in random.sample(contenders, len(contenders)):
            contender.sample()
    return [statistics.median(contender.samples) for contender in contenders]


def fastest_right(name: str, setups: list[Contender], expected: Floats) -> Contender | None:
    right = []
    for setup in setups:
        setup.run()
        if np.abs(setup.result().reshape(expected.shape) - expected).max() < 1e-4:
            right.append(setup)
    if len(right) < len(setups):
        print(f"{len(setups) - len(right)} set-ups of {name} are wrong", file=sys.stderr)
    if len(right) < 2:
        return right[0] if right else None
    seconds = time_in_turns(right, 0.1, 2)
    return right[seconds.index(min(seconds))]


def measure(m: int, n: int, k: int, options: argparse.Namespace) -> dict[str, float]:
    """GFLOP/s by contender."""
    shape = f"m={m},n={n},k={k}"
    workload = f"packed_dense:{shape}"
    budget = ["--time", options.time] if options.time else []
    tuned = tiletune("tune", workload, "--db", options.db, *budget)["results"][0]
    numbers = np.random.default_rng(0)
    data = numbers.uniform(-1, 1, (m, k)).astype(np.float32)
    weight = (numbers.uniform(-3, 3, (n, k)) / math.sqrt(k)).astype(np.float32)
    expected = (data.astype(np.float64) @ weight.T.astype(np.float64)).astype(np.float32)

    ours = Exported(workload, data, weight, "--db", options.db)
    setups = {
        "tiletune": [ours.resident()],
        "default": [Exported(workload, data, weight, "--config", ",").resident()],
    }
    for config in options.config:
        setups[config] = [Exported(workload, data, weight, "--config", config).resident()]
    if m == n == k:
        setups["naive"] = list(naive_shaders(shape, data, weight))
    if importlib.util.find_spec("ncnn"):
        setups["with copies"] = [Contender(ours.round_trip, ours.read)]
        setups["ncnn"] = list(ncnn_layers(data, weight))
    if "NVIDIA" in tuned["gpu"] and importlib.util.find_spec("torch"):
        setups["cuBLAS"] = list(cublas_calls(data, weight))
    best = {name: c for name in setups if (c := fastest_right(name, setups[name], expected))}
    if not {"tiletune", "default"} <= best.keys():
        sys.exit(f"an exported kernel is wrong on {shape}")
    seconds = time_in_turns(list(best.values()), options.seconds, 5)
    speeds = {name: 2e-9 * m * n * k / s for name, s in zip(best, seconds, strict=True)}
    shown = " ".join(f"{name}={speed:.4g}" for name, speed in speeds.items())
    facts = f"logged={tuned['gflops']:.4g} {tuned['config']} {tuned['wall_seconds']:.0f}s"
    print(f"{m}x{n}x{k} {shown} {facts}", flush=True)
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", nargs="*", help="such as 256x256x256; default: shapes.csv")
    parser.add_argument("--most-gflop", type=float, default=1, help="of a listed shape")
    parser.add_argument("--db", type=Path, help="reuse this log, where the default is an empty one")
    parser.add_argument("--time", help="to tune each shape; default: until gains stop")
    parser.add_argument("--seconds", type=float, default=2, help="of timing, for each shape")
    parser.add_argument("--config", action="append", default=[], help="also time this config")
    options = parser.parse_args()
    shapes = [[int(extent) for extent in shape.split("x")] for shape in options.shape]
    if not shapes:
        with Path(__file__).with_name("shapes.csv").open() as file:
            listed = [[int(entry[extent]) for extent in "mnk"] for entry in csv.DictReader(file)]
        shapes = [shape for shape in listed if 2e-9 * math.prod(shape) <= options.most_gflop]

    with tempfile.TemporaryDirectory() as folder:
        options.db = options.db or Path(folder) / "bench.db"
        rows = [measure(m, n, k, options) for m, n, k in shapes]
    pairs = [("tiletune", peer) for peer in ("default", "naive", "cuBLAS")]
    for ours, theirs in [*pairs, ("with copies", "ncnn")]:
        if ratios := [row[ours] / row[theirs] for row in rows if ours in row and theirs in row]:
            mean = statistics.geometric_mean(ratios)
            print(f"Against {theirs}: {mean:.2f}, worst {min(ratios):.2f}, on {len(ratios)} shapes")


if __name__ == "__main__":
    main()
