"""dtype=q4,act=i8 in turns with ONNX Runtime's MatMulNBits, ggml, and the hardware's limits."""

import argparse
import itertools
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from block_peers import InGgml, Layers, in_onnx_runtime, in_tiletune
from native import SETTLE_SECONDS, Contender, allocate, pinned, probes

from tuner import read_shapes, tiletune

SHAPES = Path(__file__).with_name("block_shapes.csv")
# A pass reads so many weights, which is far more than any cache holds, unless that takes too long.
PASS_BYTES, PASS_OPERATIONS = 192 << 20, 25e9
PROBE_TURNS = 2_000_000
COLUMNS = ["lead over ONNX Runtime", "lead over ggml", "of bandwidth", "of peak", "default's time"]


def on_each_core(contenders: list[Contender]) -> float:
    """The time that one thread's share takes while all are running."""

    def run(core: int, contender: Contender) -> float:
        os.sched_setaffinity(0, {core})
        return contender.time(2)

    with ThreadPoolExecutor(len(contenders)) as pool:
        cores = sorted(os.sched_getaffinity(0))[-len(contenders) :]
        return statistics.mean(pool.map(run, cores, contenders))


def limits(isa: str, threads: int) -> tuple[float, float]:
    """The best of several tries: bytes a second from memory, and operations a second."""
    level, *extensions = isa.split("+")
    shares = [allocate(PASS_BYTES // threads, dtype=np.uint8) for _ in range(threads)]
    read = getattr(probes, "read_" + level)
    reading = min(
        on_each_core([Contender("", [(read, share, share.nbytes, streams)]) for share in shares])
        for streams in (1, 2, 4) * 3
    )
    if "vnni" not in extensions:
        return PASS_BYTES / reading, float("nan")
    multiply = Contender("", [(getattr(probes, f"multiply_{level}_vnni"), PROBE_TURNS)])
    operations = 2 * 12 * {"avx2": 32, "avx512": 64}[level] * PROBE_TURNS * threads
    return PASS_BYTES / reading, operations / min(
        on_each_core([multiply] * threads) for _ in range(3)
    )


def time_passes(passes: dict[str, Callable[[], Any]], seconds: float) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in passes}
    deadline = time.monotonic() + seconds
    with pinned():
        for turn in itertools.count():
            if turn >= 3 and time.monotonic() > deadline:
                break
            for name in random.sample(list(passes), len(passes)):
                time.sleep(SETTLE_SECONDS)
                for _ in range(1 if samples[name] and samples[name][-1] > 0.1 else 3):
                    start = time.perf_counter()
                    passes[name]()
                    last = time.perf_counter() - start
                samples[name].append(last)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure(shape: tuple[int, int, int], threads: int, options: Any) -> tuple[list[float], str]:
    """Against ONNX Runtime our scales are floats, and against ggml halves, as each has its own."""
    m, n, k = shape
    workload = f"packed_dense:m={m},n={n},k={k},dtype=q4,act=i8"
    halves = workload + ",scales=f16"
    device = [f"--threads={threads}", "--cache=cold", f"--db={options.db}", *options.isa]
    tuned = tiletune("tune", halves, *device, "--time", options.tune)["results"][0]
    copies = max(1, min(PASS_BYTES * 2 // (n * k), int(PASS_OPERATIONS / (2 * m * n * k))))
    layers = Layers(m, n, k, copies, threads)
    ours, size = in_tiletune(layers, layers.scales, [halves, *device])
    floats = layers.scales.astype(np.float32)
    passes: dict[str, Callable[[], Any]] = {
        "halves": ours,
        "floats": in_tiletune(layers, floats, [workload, *device, "--config", tuned["config"]])[0],
        "default": in_tiletune(layers, layers.scales, [halves, *device, "--config", ","])[0],
        "ONNX Runtime": in_onnx_runtime(layers),
        "ggml": InGgml(layers),
    }
    for name, run in passes.items():
        layers.check(name, run)
    t = time_passes(passes, options.seconds)
    bandwidth, peak = limits(tuned["isa"], threads)
    each = t["halves"] / copies
    shares = [size / each / bandwidth, 2 * m * n * k / each / peak]
    row = [
        t["ONNX Runtime"] / t["floats"],
        t["ggml"] / t["halves"],
        *shares,
        t["default"] / t["halves"],
    ]
    return row, f"{1e6 * each:.1f} us | {tuned['config']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=Path, default=SHAPES, help="whose m is not used")
    parser.add_argument("--only", default="", help="only shapes with this in their name")
    parser.add_argument("-m", type=int, nargs="+", default=[1, 4, 32, 512])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--isa", type=lambda isa: [f"--isa={isa}"], default=[], help="for tiletune alone"
    )
    parser.add_argument("--tune", default="3s", help="for each row")
    parser.add_argument("--db", type=Path, help="reuse this log, where the default is an empty one")
    parser.add_argument("--seconds", type=float, default=1, help="of timing, for each row")
    options = parser.parse_args()
    print(f"| layer | threads | m | {' | '.join(COLUMNS)} | time | config |")
    print("|---|" + "--:|" * (3 + len(COLUMNS)) + "---|")
    with tempfile.TemporaryDirectory() as folder:
        options.db = options.db or Path(folder) / "bench.db"
        for threads, m in itertools.product(options.threads, options.m):
            rows = []
            for name, (_, n, k) in read_shapes(options.shapes, options.only).items():
                row, details = measure((m, n, k), threads, options)
                rows.append(row)
                cells = " | ".join(f"{cell:.2f}" for cell in row)
                print(f"| {name} | {threads} | {m} | {cells} | {details} |", flush=True)
            means = [
                f"**{np.exp(np.log(c).mean()):.2f}** ({min(c):.2f})"
                for c in zip(*rows, strict=True)
            ]
            print(
                f"| geometric mean (least) | {threads} | {m} | {' | '.join(means)} | | |",
                flush=True,
            )


if __name__ == "__main__":
    main()
