"""Running tiletune."""

import contextlib
import csv
import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = BUILD / "bin/tiletune"
SHAPES = Path(__file__).with_name("shapes.csv")


def tiletune(*arguments: str | Path) -> Any:
    done = subprocess.run(
        [PROGRAM, *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


@dataclass
class Search:
    row: Any
    # Each config that took the lead, with the trials made and the seconds gone since the launch.
    leaders: list[tuple[str, int, float]]
    # Measured ones, and the seconds from the start of the search to the last of them.
    kernels: int
    searching_seconds: float


def search(workload: str, *options: str) -> Search:
    """From an empty log."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log.db"
        launch = time.time()
        row = tiletune("tune", workload, "--db", log, *options)["results"][0]
        with contextlib.closing(sqlite3.connect(log)) as database:
            leaders = database.execute(
                "SELECT config, trial.rowid, "
                "86400 * (julianday(min(measured_at)) - julianday(?, 'unixepoch')) AS seconds "
                "FROM comparisons JOIN trial_outcomes trial ON trial.id = winner_id "
                "GROUP BY config ORDER BY seconds",
                [launch],
            ).fetchall()
            kernels, seconds = database.execute(
                "SELECT count(*), 86400 * (julianday(max(measured_at)) - julianday(started_at)) "
                "FROM comparisons JOIN runs ON runs.id = run_id WHERE NOT is_final"
            ).fetchone()
    return Search(row, leaders, kernels, seconds)


def read_shapes(path: Path, only: str = "") -> dict[str, list[int]]:
    """By name, those with `only` in it."""
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if only in row["name"]]
    return {row["name"]: [int(row[extent]) for extent in "mnk"] for row in rows}
