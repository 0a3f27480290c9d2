"""Tables and a chart of the results. As a program: report.py RESULTS.json CHART.svg"""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median

LIBRARIES = ["MKL", "oneDNN", "OpenBLAS", "libxsmm"]


@dataclass
class Row:
    name: str
    shape: list[int]
    config: str
    tuning_seconds: float
    # By contender.
    seconds: dict[str, float]

    def gflops(self, contender: str) -> float:
        m, n, k = self.shape
        return 2 * m * n * k / self.seconds[contender] / 1e9

    def libraries(self) -> list[str]:
        return [name for name in LIBRARIES if name in self.seconds]

    def best_library(self) -> str:
        return max(self.libraries(), key=self.gflops)

    def limit(self) -> str:
        return min(["peak", "memory"], key=self.gflops)

    def against(self, contender: str) -> float:
        return self.seconds[contender] / self.seconds["tiletune"]

    def lead(self) -> float:
        return self.against(self.best_library())


def progress_line(row: Row) -> str:
    speeds = " ".join(f"{name}={row.gflops(name):.0f}" for name in row.seconds)
    shape = "x".join(map(str, row.shape))
    return f"{row.lead():.2f} {shape} {speeds} {row.config} {row.tuning_seconds:.0f}s"


def table(rows: Sequence[Row]) -> str:
    speeds = ["tiletune", *rows[0].libraries()]
    lines = [["Shape", "m, n, k", *speeds, "Lead", "Of the limit"]]
    lines.append(["---", "---", *["--:"] * (len(speeds) + 2)])
    for row in rows:
        share = f"{row.against(row.limit()):.0%} {'FMA' if row.limit() == 'peak' else 'memory'}"
        cells = [f"{row.gflops(name):.0f}" if name in row.seconds else "" for name in speeds]
        lines.append([row.name, ", ".join(map(str, row.shape)), *cells, f"{row.lead():.2f}", share])
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def summary(rows: Sequence[Row]) -> str:
    def spread(ratios: Sequence[float]) -> str:
        return f"{geometric_mean(ratios):.2f}, worst {min(ratios):.2f}" if ratios else "no shapes"

    lines = [f"Against the fastest library: {spread([row.lead() for row in rows])}"]
    for name in rows[0].libraries():
        ratios = [row.against(name) for row in rows if name in row.seconds]
        lines.append(f"Against {name}: {spread(ratios)}")
    at_limit = [row.lead() / row.against(row.limit()) for row in rows]
    large = [row.against("peak") for row in rows if min(row.shape) >= 49]
    lines += [
        f"The lead with every shape at its limit: {geometric_mean(at_limit):.2f}",
        f"Share of the FMA peak where m, n and k are 49 or more: {spread(large)}",
        f"The default against the tuned: {spread([1 / row.against('default') for row in rows])}",
        f"Median FMA peak: {median(row.gflops('peak') for row in rows):.0f} GFLOP/s",
        f"Median time to tune a shape: {median(row.tuning_seconds for row in rows):.1f} s",
    ]
    return "\n".join("- " + line for line in lines)


def save(rows: Sequence[Row], path: Path) -> None:
    path.write_text(json.dumps([asdict(row) for row in rows], indent=1))


def draw(rows: Sequence[Row], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 1), layout="constrained")
    places = range(len(rows))
    ours = [row.gflops("tiletune") for row in rows]
    theirs = [row.gflops(row.best_library()) for row in rows]
    axes.barh([y - 0.2 for y in places], ours, 0.4, label="tiletune", color="#1f6fb4")
    axes.barh([y + 0.2 for y in places], theirs, 0.4, label="fastest library", color="#b0b0b0")
    limits = [row.gflops(row.limit()) for row in rows]
    axes.scatter(limits, places, s=160, c="black", marker="|", label="FMA or memory limit")
    axes.set_yticks(places, [" x ".join(map(str, row.shape)) for row in rows])
    axes.set(xlabel="GFLOP/s", ylabel="m x n x k", ylim=(len(rows) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    draw([Row(**row) for row in json.loads(Path(sys.argv[1]).read_text())], Path(sys.argv[2]))
