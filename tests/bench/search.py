"""How fast a default search is, and how well its result holds. Each search has an empty log."""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median

from native import time_in_turns
from problem import CASES, Problem, bind, export

from tuner import BUILD, SHAPES, Search, read_shapes, search, tiletune

CASE = CASES["packed"]
NEAR = 1.03
HEATS = 6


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


def side_by_side(shape: list[int], configs: list[str], seconds: float, heats: int) -> list[float]:
    """Where its pages lie can be worth a tenth of a kernel's time, so each heat has new ones."""
    problems = [Problem(CASE, *shape) for _ in range(heats)]
    libraries = [export(problems[0], Path("/nonexistent"), config) for config in configs]
    times = []
    for p in problems:
        kernels = [bind("", library, p) for library in libraries]
        for kernel in kernels:
            p.check(kernel)
        time_in_turns(kernels, seconds / heats, 1, fewest_samples=6)
        times.append([kernel.seconds() for kernel in kernels])
    paces = [geometric_mean(heat) for heat in times]
    return [
        median(t / pace for t, pace in zip(own, paces, strict=True)) * median(paces)
        for own in zip(*times, strict=True)
    ]


def measure(shape: list[int], options: argparse.Namespace) -> dict[str, list[float]]:
    workload = CASE.workload(*shape)
    seeds = [["--seed", str(seed)] for seed in range(options.seeds)]
    quiet, agreements = [], []
    for seed in seeds:
        quiet.append(search(workload, *seed))
        [seconds] = side_by_side(shape, [quiet[-1].row["config"]], 0.3, 1)
        agreements.append(quiet[-1].row["seconds"] / seconds)
    with neighbour():
        disturbed = [search(workload, *seed) for seed in seeds if options.bursts]
    trials = options.longer * int(median(s.row["trials"] for s in quiet))
    long = [search(workload, "--trials", str(trials), "--seed", "99")] if trials else []

    every = quiet + disturbed + long
    winners = {s.row["config"] for s in every}
    configs = sorted(winners | {config for s in quiet for config, _, _ in s.leaders if long})
    *own, again = side_by_side(shape, [*configs, configs[0]], options.seconds, HEATS)
    times = dict(zip(configs, own, strict=True))
    best = min(times[config] for config in winners)
    if options.verbose:
        for s in every:
            row = s.row
            print(f"  {times[row['config']] / best:.3f} {row['trials']:4} {row['config']}")

    def spread(searches: list[Search]) -> list[float]:
        theirs = [times[s.row["config"]] for s in searches]
        return [max(theirs) / min(theirs)] if len(theirs) > 1 else []

    def trials_to_near(s: Search) -> float:
        steps = [*s.leaders, (s.row["config"], s.row["trials"], 0)]
        return float(min((at for c, at, _ in steps if times[c] <= NEAR * best), default="inf"))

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
        "spread of one config timed twice": [max(again, own[0]) / min(again, own[0])],
        "logged over exported": agreements,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=Path, default=SHAPES)
    parser.add_argument("--only", default="", help="only shapes with this in their name")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--longer", type=int, default=20, help="the long search; 0 for none")
    parser.add_argument("--bursts", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seconds", type=float, default=3, help="of timing side by side")
    parser.add_argument("--verbose", action="store_true", help="list each search's winner")
    options = parser.parse_args()

    start = time.monotonic()
    tiletune("run", "dense:m=16,n=16,k=16", "--db", "/nonexistent")
    print(f"run, from start to exit: {time.monotonic() - start:.2f} s")
    # First, as a child's peak memory counts this process's, which timing makes large.
    if not options.only:
        start = time.monotonic()
        search(str(options.shapes))
        print(f"the whole list: {time.monotonic() - start:.0f} s")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"its largest process: {peak >> 10} MB", flush=True)
    figures: dict[str, list[float]] = {}
    by_shape = {}
    for name, shape in read_shapes(options.shapes, options.only).items():
        own = by_shape[name] = measure(shape, options)
        print(name, *(",".join(f"{x:.4g}" for x in xs) or "-" for xs in own.values()), flush=True)
        for figure, values in own.items():
            figures.setdefault(figure, []).extend(values)
    (BUILD / "bench/search.json").write_text(json.dumps(by_shape))
    for figure, xs in figures.items():
        if xs:
            print(f"{figure}: median {median(xs):.4g}, from {min(xs):.4g} to {max(xs):.4g}")


if __name__ == "__main__":
    main()
