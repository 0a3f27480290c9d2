"""llvm-mca's estimate of how busy the default NEON kernels keep the multipliers.

It covers the largest inner loop, with every load hitting L1. It is no measurement.
"""

import csv
import json
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
TILETUNE = HERE.parents[1] / "build/bin/tiletune"
# One in-order and one out-of-order core for which LLVM 19 has a model of its own.
CORES = ["cortex-a55", "neoverse-n1"]
# The model's peak is the rate at which it runs these.
PEAK_LOOP = "\n".join(f"fmla v{i}.4s, v30.4s, v31.s[0]" for i in range(24))
SNAPSHOT = {"arch": "aarch64", "files": {"/proc/cpuinfo": "processor : 0\n"}}


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def inner_loop(workload: str, snapshot: Path) -> str:
    options = ["--snapshot", str(snapshot), "--db", str(snapshot.with_name("none.db"))]
    assembly = output_of(TILETUNE, "show", workload, "--emit", "asm", *options)
    loops = re.findall(r"^((\.LBB\w+):\n(?:\t.*\n)*?\t\S+\t.*\2)$", assembly, re.M)
    return str(max((loop for loop, _ in loops), key=lambda loop: loop.count("fmla")))


def multiplies_per_cycle(loop: str, core: str) -> float:
    report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "--json", given=loop)
    summary = json.loads(report)["CodeRegions"][0]["SummaryView"]
    return float(loop.count("fmla") * summary["Iterations"] / summary["TotalCycles"])


def main() -> None:
    shares: dict[tuple[str, str], list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, (HERE / "shapes.csv").open() as shapes:
        snapshot = Path(folder) / "arm.json"
        snapshot.write_text(json.dumps(SNAPSHOT))
        for row in csv.DictReader(shapes):
            loop = inner_loop("packed_dense:m={m},n={n},k={k}".format(**row), snapshot)
            for core in CORES:
                kind = "m = 1" if row["m"] == "1" else "m > 1"
                share = multiplies_per_cycle(loop, core) / multiplies_per_cycle(PEAK_LOOP, core)
                shares.setdefault((core, kind), []).append(share)
    for (core, kind), values in sorted(shares.items()):
        print(f"{core}, {kind}: {geometric_mean(values):.0%} estimated, worst {min(values):.0%}")


if __name__ == "__main__":
    main()
