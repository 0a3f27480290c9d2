"""Compiles and runs random small ONNX graphs with tiletune, and compares with ONNX Runtime.

Each graph depends only on its seed. One that is at fault is reduced to a few nodes, and saved under
--keep. The exit status is 1 if there was one.
"""

import argparse
import collections
import concurrent.futures
import multiprocessing
import pathlib
import random
import sys
import tempfile

import numpy as np
import onnxruntime
from check import SETTINGS, Check
from generate import random_graph
from graph import Unsuitable

FAULTS = ("mismatch", "failed", "timeout", "refused")


def check_seed(arguments, seed):
    """Counts of the outcomes, for the first setting that suits the graph."""
    np.seterr(all="ignore")
    onnxruntime.set_default_logger_severity(4)
    graph = random_graph(seed)
    counts = collections.Counter(graphs=1, nodes=len(graph.nodes))
    for setting in random.Random(seed).sample(arguments.settings, len(arguments.settings)):
        with tempfile.TemporaryDirectory() as folder:
            check = Check(arguments.tiletune, setting, pathlib.Path(folder), seed)
            try:
                fault = check.fault(graph)
            except Unsuitable:
                continue
            counts.update([setting, "runs"])
            if fault:
                graph, fault = check.reduced(graph, fault)
                counts[fault.args[0]] += 1
                kinds = " ".join(node.proto.op_type for node in graph.nodes[:12])
                print(f"seed {seed}, {setting}: {': '.join(fault.args)} ({kinds})", flush=True)
                if arguments.keep:
                    check.keep(graph, arguments.keep / f"{seed}-{setting}")
            break
    return counts


def check_seeds(arguments, seeds):
    """In a process that is replaced when ONNX Runtime crashes, as it does on some empty tensors."""
    counts, pool = collections.Counter(), None
    for seed in seeds:
        pool = pool or concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        )
        try:
            counts.update(pool.submit(check_seed, arguments, seed).result())
        except concurrent.futures.process.BrokenProcessPool:
            print(f"seed {seed}: skipped, as ONNX Runtime crashed", flush=True)
            pool = None
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiletune", type=lambda path: pathlib.Path(path).resolve())
    parser.add_argument("--seed", type=int, default=1, help="of the first graph")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the reduced graphs")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        shares = [seeds[job :: arguments.jobs] for job in range(arguments.jobs)]
        counts = sum(
            pool.map(lambda share: check_seeds(arguments, share), shares), collections.Counter()
        )
    runs = ", ".join(f"{name} {counts[name]}" for name in SETTINGS if counts[name])
    faults = ", ".join(f"{counts[kind]} {kind}" for kind in FAULTS)
    totals = ", ".join(f"{counts[noun]} {noun}" for noun in ("graphs", "nodes", "runs"))
    print(f"{totals} ({runs}): {faults}")
    return 1 if any(counts[kind] for kind in FAULTS) or not counts["runs"] else 0


if __name__ == "__main__":
    sys.exit(main())
