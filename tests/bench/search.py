"""How fast a default search is, and how well its result holds. Each search has an empty log."""

import argparse
import contextlib
import multiprocessing
import os
import random
import resource
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from native import time_in_turns
from problem import CASES, Problem, exported

from tuner import SHAPES, read_shapes, tiletune

CASE = CASES["packed"]
NEAR = 1.03


@dataclass
class Search:
    row: Any
    # Each config that took the lead, with the trials made by then. The last is the winner.
    leaders: list[tuple[int, str]]
    # Measured ones, and the seconds from the start to the last of them.
    kernels: int
    searching_seconds: float


def search(workload: str, *options: str) -> Search:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log.db"
        row = tiletune("tune", workload, "--db", log, *options)["results"][0]
        with contextlib.closing(sqlite3.connect(log)) as database:
            leaders = database.execute(
                "SELECT DISTINCT trial.rowid, config FROM comparisons "
                "JOIN trial_outcomes trial ON trial.id = winner_id ORDER BY comparisons.rowid"
            ).fetchall()
            kernels, seconds = database.execute(
                "SELECT count(*), 86400 * (julianday(max(measured_at)) - julianday(started_at)) "
                "FROM comparisons JOIN runs ON runs.id = run_id WHERE NOT is_final"
            ).fetchone()
    return Search(row, leaders, kernels, seconds)


def take_the_core_in_bursts() -> None:
    """A third of the time, in bursts of up to 100 ms, on the core that tiletune times."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    while True:
        end = time.monotonic() + random.uniform(0.001, 0.1)
        while time.monotonic() < end:
            pass
        time.sleep(random.uniform(0.001, 0.2))


@contextlib.contextmanager
def neighbour() -> Iterator[None]:
    process = multiprocessing.Process(target=take_the_core_in_bursts, daemon=True)
    process.start()
    yield
    process.kill()


def side_by_side(shape: list[int], configs: set[str], seconds: float) -> dict[str, float]:
    p = Problem(CASE, *shape)
    kernels = [exported(config, p, Path("/nonexistent"), config) for config in sorted(configs)]
    for kernel in kernels:
        p.check(kernel)
    time_in_turns(kernels, seconds, 1)
    return {kernel.name: kernel.seconds() for kernel in kernels}


def measure(shape: list[int], options: argparse.Namespace) -> dict[str, list[float]]:
    workload = CASE.workload(*shape)
    seeds = [["--seed", str(seed)] for seed in range(options.seeds)]
    quiet = [search(workload, *seed) for seed in seeds]
    with neighbour():
        disturbed = [search(workload, *seed) for seed in seeds if options.bursts]
    trials = options.longer * int(median(s.row["trials"] for s in quiet))
    long = [search(workload, "--trials", str(trials), "--seed", "99")] if trials else []

    every = quiet + disturbed + long
    configs = {s.row["config"] for s in every} | {c for s in quiet for _, c in s.leaders if long}
    times = side_by_side(shape, configs, options.seconds)

    def spread(searches: list[Search]) -> list[float]:
        winners = [times[s.row["config"]] for s in searches]
        return [max(winners) / min(winners)] if len(winners) > 1 else []

    def trials_to_near(s: Search) -> float:
        near = [at for at, config in s.leaders if times[config] <= NEAR * min(times.values())]
        return float(min(near, default="inf"))

    is_short = quiet[0].row["seconds"] < 1e-3
    return {
        "kernels a second, under 1 ms": [
            s.kernels / s.searching_seconds for s in quiet if is_short
        ],
        "trials to within 3%": [trials_to_near(s) for s in quiet if long],
        "wall seconds": [s.row["wall_seconds"] for s in quiet],
        "share of trials lost": [sum(s.row["failures"].values()) / s.row["trials"] for s in every],
        "spread of the winners": spread(quiet),
        "the same in bursts": spread(disturbed),
        "logged over exported": [s.row["seconds"] / times[s.row["config"]] for s in quiet],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=Path, default=SHAPES)
    parser.add_argument("--only", default="", help="only shapes with this in their name")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--longer", type=int, default=20, help="the long search; 0 for none")
    parser.add_argument("--bursts", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seconds", type=float, default=3, help="of timing side by side")
    options = parser.parse_args()

    start = time.monotonic()
    tiletune("run", "dense:m=16,n=16,k=16", "--db", "/nonexistent")
    print(f"run, from start to exit: {time.monotonic() - start:.2f} s")
    figures: dict[str, list[float]] = {}
    for name, shape in read_shapes(options.shapes, options.only).items():
        own = measure(shape, options)
        print(name, *(",".join(f"{x:.3g}" for x in xs) or "-" for xs in own.values()), flush=True)
        for figure, values in own.items():
            figures.setdefault(figure, []).extend(values)
    for figure, xs in figures.items():
        if xs:
            print(f"{figure}: median {median(xs):.3g}, from {min(xs):.3g} to {max(xs):.3g}")
    print(f"the whole list: {sum(figures['wall seconds']) / options.seeds:.0f} s")
    print(f"largest process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
