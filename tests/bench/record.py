"""Times every config of a space, and writes them as a recording for the strategies to replay."""

import argparse
import contextlib
import sqlite3
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from tuner import tiletune


def time_all(words: list[str], seed: int) -> tuple[Any, dict[str, float]]:
    """The result, and each config's cost as a multiple of the median."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log.db"
        search = ["--strategy", "random", "--trials", "1000000", "--seed", str(seed)]
        row = tiletune("tune", *words, *search, "--db", log)["results"][0]
        with contextlib.closing(sqlite3.connect(log)) as database:
            costs = dict(database.execute("SELECT config, cost FROM trial_outcomes WHERE cost > 0"))
    usual = median(costs.values())
    return row, {config: cost / usual for config, cost in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("workload")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--split", action="append", default=[])
    parser.add_argument("--pin", action="append", default=[])
    parser.add_argument("--passes", type=int, default=3, help="of which the median is kept")
    options = parser.parse_args()
    overrides = [f"--split={rule}" for rule in options.split] + [f"--pin={p}" for p in options.pin]
    words = [options.workload, "--device", options.device, *overrides]
    rows, passes = zip(*(time_all(words, seed) for seed in range(options.passes)), strict=True)
    row = rows[0]
    costs = sorted((config, median(each[config] for each in passes)) for config in passes[0])
    cluster = tiletune("devices")["clusters"][0]
    best = min(cost for _, cost in costs)
    lines = [
        f"{row['workload']} {row['isa']} {cluster['l1_bytes']} {cluster['l2_bytes']}",
        " ".join(options.split),
        ",".join(options.pin),
    ]
    for config, cost in costs:
        values = (setting.partition("=")[2] for setting in config.split(","))
        lines.append(f"{' '.join(values)} {cost / best:.3f}")
    options.file.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
