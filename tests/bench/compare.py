"""Tunes and exports each shape, and times the exported kernel in turns with the libraries."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import peers
import report
from native import Contender, allocate, probes, time_in_turns
from problem import CASES, Case, Problem, exported

from tuner import BUILD, SHAPES, read_shapes, tiletune


def fastest(name: str, setups: list[Contender], p: Problem) -> Contender:
    time_in_turns(setups, 0.1, p.case.threads)
    best = min(setups, key=Contender.seconds)
    best.name = name
    return best


def libraries(p: Problem) -> Iterator[Contender]:
    for peer in peers.PEERS:
        if peer.suits(p.case) and (setups := list(peer.setups(p))):
            yield fastest(peer.name, setups, p)


def limits(p: Problem, isa: str) -> Iterator[Contender]:
    """One thread's share of the multiplies alone, and of reading the tensors' bytes alone."""
    m, n, k = p.shape
    level, *extensions = isa.split("+")
    depth = {"vnni": 4, "bf16": 2}[extensions[0]] if extensions else 1
    products = 12 * {"avx2": 8, "avx512": 16}[level] * depth
    multiply = getattr(probes, "_".join(["multiply", level, *extensions]))
    yield Contender("peak", [(multiply, max(m * n * k // products // p.case.threads, 1))])
    weight_bytes = p.weight.nbytes // (2 if p.case.dtype == "bf16" else 1)
    memory = allocate((p.data.nbytes + weight_bytes + p.out.nbytes) // 4 // p.case.threads)
    read = getattr(probes, "read_" + level)
    setups = [Contender("", [(read, memory, memory.nbytes, streams)]) for streams in (1, 2, 4)]
    yield fastest("memory", setups, p)


def measure(case: Case, name: str, shape: list[int], options: argparse.Namespace) -> report.Row:
    workload = case.workload(*shape)
    tuned = tiletune("tune", workload, *case.options(), "--db", options.db)["results"][0]
    p = Problem(case, *shape)
    ours = [exported("tiletune", p, options.db), exported("default", p, options.db, ",")]
    ours += [exported(config, p, options.db, config) for config in options.config]
    contenders = [*ours, *libraries(p)]
    for contender in contenders:
        p.check(contender)
    contenders += limits(p, tuned["isa"])
    time_in_turns(contenders, options.seconds * case.threads, case.threads)
    seconds = {contender.name: contender.seconds() for contender in contenders}
    return report.Row(name, shape, tuned["config"], tuned["wall_seconds"], seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--shapes", type=Path, default=SHAPES)
    parser.add_argument("--only", default="", help="only shapes with this in their name")
    parser.add_argument("--db", type=Path, help="reuse this log, where the default is an empty one")
    parser.add_argument("--seconds", type=float, default=2, help="of timing, for each shape")
    parser.add_argument("--config", action="append", default=[], help="also time this config")
    options = parser.parse_args()
    case = CASES[options.case]
    peers.configure(case)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        options.db = options.db or Path(folder) / "bench.db"
        for name, shape in read_shapes(options.shapes, options.only).items():
            rows.append(measure(case, name, shape, options))
            print(report.progress_line(rows[-1]), file=sys.stderr, flush=True)
    report.save(rows, BUILD / "bench" / f"{options.case}.json")
    print(f"## {case.title}\n\n{report.table(rows)}\n\n{report.summary(rows)}\n")


if __name__ == "__main__":
    main()
