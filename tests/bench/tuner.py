"""Running tiletune."""

import csv
import json
import subprocess
import sys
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


def read_shapes(path: Path, only: str = "") -> dict[str, list[int]]:
    """By name, those with `only` in it."""
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if only in row["name"]]
    return {row["name"]: [int(row[extent]) for extent in "mnk"] for row in rows}
