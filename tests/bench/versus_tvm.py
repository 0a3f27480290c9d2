"""A default search against TVM's, on every fourth shape. Both sides' leaders are timed in turns."""

import argparse
import json
import math
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import meta_schedule
from native import time_in_turns
from problem import CASES, Problem, exported

from tuner import BUILD, SHAPES, read_shapes, search

CASE = CASES["packed"]
# Seconds from the start, and the GFLOP/s of the kernel that led from then on.
Curve = list[tuple[float, float]]


def measure(shape: list[int], folder: Path, seconds: float) -> tuple[Curve, Curve]:
    ours = search(CASE.workload(*shape))
    theirs = json.loads((folder / "leaders.json").read_text())
    our_steps = [(at, config) for config, _, at in ours.leaders]
    our_steps.append((max(ours.row["wall_seconds"], our_steps[-1][0]), ours.row["config"]))
    their_steps = [(at, file) for at, file, _ in theirs["leaders"]]
    their_steps.append((theirs["seconds"], their_steps[-1][1]))

    p = Problem(CASE, *shape)
    kernels = [exported(c, p, Path("/nonexistent"), c) for c in {c for _, c in our_steps}]
    for kernel in kernels:
        p.check(kernel)
    kernels += [meta_schedule.Kernel(folder / f, weight, p) for _, f, weight in theirs["leaders"]]
    time_in_turns(kernels, seconds, 1)
    gflops = {kernel.name: 2 * math.prod(shape) / kernel.seconds() / 1e9 for kernel in kernels}
    return [(at, gflops[c]) for at, c in our_steps], [(at, gflops[f]) for at, f in their_steps]


def seconds_to_reach(curve: Curve, gflops: float) -> float:
    return min((at for at, speed in curve if speed >= gflops), default=math.inf)


def draw(curves: dict[str, tuple[Curve, Curve]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
    figure, panels = plt.subplots(2, 3, figsize=(9, 5), sharex=True, layout="constrained")
    for axes, (title, (ours, theirs)) in zip(panels.flat, curves.items(), strict=False):
        for curve, label, colour in ((ours, "tiletune", "#1f6fb4"), (theirs, "TVM", "#808080")):
            axes.step(*zip(*curve, strict=True), where="post", label=label, color=colour)
            axes.plot(*curve[-1], "o", color=colour)
        axes.set(title=title, xscale="log", ylim=(0, 1.15 * max(y for _, y in ours + theirs)))
        axes.set_xticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("seconds of tuning")
    figure.supylabel("GFLOP/s of the leader")
    figure.legend(handles=panels[0, 0].lines[::2], loc="outside upper center", ncols=2)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reuse", action="store_true", help="TVM's searches of the last run")
    parser.add_argument("--seconds", type=float, default=6, help="of timing side by side")
    parser.add_argument("--chart", type=Path, default=BUILD / "bench/tvm.svg")
    options = parser.parse_args()
    shapes = dict(list(read_shapes(SHAPES).items())[::4])
    searches = BUILD / "bench/tvm-searches"
    # All of these come first, as timing pins this process's threads.
    for name, shape in shapes.items():
        if not (options.reuse and (searches / name / "leaders.json").exists()):
            shutil.rmtree(searches / name, ignore_errors=True)
            (searches / name).mkdir(parents=True)
            meta_schedule.tune(shape, searches / name)

    print("| m, n, k | GFLOP/s | TVM's | Lead | TVM got there in | Passed it in | Sooner by |")
    curves = {}
    for name, shape in shapes.items():
        title = ", ".join(map(str, shape))
        ours, theirs = curves[title] = measure(shape, searches / name, options.seconds)
        speed, their_speed = ours[-1][1], theirs[-1][1]
        passed, reached = (seconds_to_reach(curve, their_speed) for curve in (ours, theirs))
        race = f"{passed:.2f} s | {reached / passed:.0f}" if math.isfinite(passed) else "never |"
        print(
            f"| {title} | {speed:.1f} | {their_speed:.1f} | {speed / their_speed:.2f} "
            f"| {reached:.0f} s | {race} |"
        )
    draw(curves, options.chart)


if __name__ == "__main__":
    main()
