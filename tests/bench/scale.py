"""Processor time and memory at a usual size, and at ten times that."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx  # type: ignore[import-not-found]
from onnx import helper, numpy_helper

from tuner import PROGRAM

Arguments = list[str | Path]
ROUNDS = 3


def many_trials(folder: Path, count: int) -> Arguments:
    return ["tune", "dense:m=64,n=96,k=128", "--strategy", "random", "--trials", str(count)]


def many_shapes(folder: Path, count: int) -> Arguments:
    # All differ, and none is much larger than the first, so the work grows as the count does.
    rows = [f"layer{i},{1 + i % 7},{16 + i % 24},{24 + i // (7 * 24)}\n" for i in range(count)]
    (folder / "shapes.csv").write_text("name,m,n,k\n" + "".join(rows))
    return ["export", "shapes.csv", "--name", "net", "-o", "net"]


def long_array(folder: Path, rows: int) -> Arguments:
    np.save(folder / "data.npy", np.ones((rows, 256), np.float32))
    np.save(folder / "weight.npy", np.ones((16, 256), np.float32))
    inputs = ["--input", "data=data.npy", "--input", "weight=weight.npy"]
    return ["run", f"dense:m={rows},n=16,k=256", *inputs, "--output", "out=out.npy"]


def many_lines(folder: Path, count: int) -> Arguments:
    def line(i: int) -> str:
        tensors = [["TENSOR", [rows, 64], "float32"] for rows in (1 + i // 100, 32)]
        record = {
            "input": ["llvm", "dense_pack.x86", [*tensors, None, "float32"], {}],
            "config": {"index": i, "entity": [["tile_x", "sp", [-1, 1, 1 + i % 32]]]},
            "result": [[1e-3 + 1e-9 * i], 0, 1.0, 1.0],
            "version": 0.2,
        }
        return json.dumps(record) + "\n"

    (folder / "autotvm.log").write_text("".join(map(line, range(count))))
    return ["db", "import", "autotvm.log"]


def compile_chain(folder: Path, layers: int, width: int) -> Arguments:
    random = np.random.default_rng(1)
    nodes, weights = [], []
    for i in range(layers):
        weights.append(numpy_helper.from_array(random.random((64, width), np.float32), f"u{i}"))
        weights.append(numpy_helper.from_array(random.random((width, 64), np.float32), f"v{i}"))
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"u{i}"], [f"a{i}"]),
            helper.make_node("Relu", [f"a{i}"], [f"b{i}"]),
            helper.make_node("MatMul", [f"b{i}", f"v{i}"], [f"c{i}"]),
            helper.make_node("Softmax", [f"c{i}"], [f"d{i}"]),
            helper.make_node("Add", [f"d{i}", f"x{i}"], [f"x{i + 1}"]),
        ]
    ends = [helper.make_tensor_value_info(f"x{i}", 1, [8, 64]) for i in (0, layers)]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "m.onnx"
    )
    return ["model", "compile", "m.onnx", "-o", "m.ttpkg"]


def compile_in_bands(folder: Path, nodes: int) -> Arguments:
    return [*compile_chain(folder, nodes // 5, 512), "--max-workspace", "14KiB"]


CASES: list[tuple[str, int, Callable[[Path, int], Arguments]]] = [
    ("`tune`, trials", 50, many_trials),
    ("`export`, rows of a CSV file", 24, many_shapes),
    ("`run`, rows of an array", 10_000, long_array),
    ("`db import`, AutoTVM's lines", 10_000, many_lines),
    ("`model compile`, nodes", 500, lambda folder, nodes: compile_chain(folder, nodes // 5, 64)),
    ("`model compile --max-workspace`, nodes", 300, compile_in_bands),
    (
        "`model compile`, MiB of weights",
        40,
        lambda folder, mib: compile_chain(folder, 20, 102 * mib),
    ),
]


def cost(prepare: Callable[[Path, int], Arguments], size: int) -> tuple[float, float]:
    """Seconds on the processors, and the largest process's MiB."""
    with tempfile.TemporaryDirectory() as name:
        arguments = prepare(Path(name), size)
        # A child of this process would start with its peak.
        command: Arguments = ["/usr/bin/time", "-f", "%U %S %M", PROGRAM, *arguments]
        done = subprocess.run(command, cwd=name, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
    return user + system, kibibytes / 1024


def main() -> None:
    print("| Command, and what grows | From | Time | At ten times | Memory | At ten times |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, size, prepare in CASES:
        rounds = [(cost(prepare, size), cost(prepare, 10 * size)) for _ in range(ROUNDS)]
        (time, memory), (more_time, more_memory) = np.median(rounds, axis=0)
        cells = f"{time:.2f} s | {more_time / time:.1f}x"
        cells += f" | {memory:.0f} MiB | {more_memory / memory:.1f}x"
        print(f"| {name} | {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
