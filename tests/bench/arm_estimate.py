"""Estimates how busy the default NEON kernels keep the multipliers.

It covers the largest inner loop, with every load hitting L1. It is no measurement. llvm-mca ranks
the kernels of in-order cores backwards, so those have a counter of their own.
"""

import csv
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

import issue_counter

HERE = Path(__file__).resolve().parent
TILETUNE = HERE.parents[1] / "build/bin/tiletune"
# Each one's part number and features.
CORES = {"neoverse-n1": ("0xd0c", "asimddp"), "a55": ("0xd05", "asimddp"), "a53": ("0xd03", "")}
# llvm-mca's peak is the rate at which it runs these.
PEAK_LOOP = "\n".join(f"fmla v{i}.4s, v30.4s, v31.s[0]" for i in range(24))


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def loop_of(workload: str, core: str, *options: str) -> str:
    part, features = CORES[core]
    cpuinfo = f"processor : 0\nCPU implementer : 0x41\nCPU part : {part}\nFeatures : {features}\n"
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / "arm.json"
        snapshot.write_text(json.dumps({"arch": "aarch64", "files": {"/proc/cpuinfo": cpuinfo}}))
        where = ["--snapshot", str(snapshot), "--db", f"{folder}/none.db"]
        assembly = output_of(TILETUNE, "show", workload, "--emit", "asm", *where, *options)
    return issue_counter.inner_loop(assembly)


def multiplies_per_cycle(loop: str, core: str) -> float:
    report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "--json", given=loop)
    summary = json.loads(report)["CodeRegions"][0]["SummaryView"]
    multiplies = loop.count("fmla") + loop.count("sdot")
    return float(multiplies * summary["Iterations"] / summary["TotalCycles"])


def estimate(workload: str, core: str, *options: str) -> float:
    loop = loop_of(workload, core, *options)
    if core in ("a53", "a55"):
        return issue_counter.share_of_peak(loop, core)
    return multiplies_per_cycle(loop, core) / multiplies_per_cycle(PEAK_LOOP, core)


def main() -> None:
    with (HERE / "shapes.csv").open() as file:
        shapes = list(csv.DictReader(file))
    for core in CORES:
        for dtype in ("f32", "i8"):
            for config in [""] if core == "neoverse-n1" else ["", "pipeline=no"]:
                options = ["--config", config] if config else []
                shares: dict[str, list[float]] = {}
                for row in shapes:
                    workload = "packed_dense:m={m},n={n},k={k},dtype=".format(**row) + dtype
                    kind = "m = 1" if row["m"] == "1" else "m > 1"
                    shares.setdefault(kind, []).append(estimate(workload, core, *options))
                figures = [
                    f"{kind}: {geometric_mean(values):.0%}, worst {min(values):.0%}"
                    for kind, values in sorted(shares.items(), reverse=True)
                ]
                print(f"{core} {dtype} {config or 'default'}, estimated: {'; '.join(figures)}")


if __name__ == "__main__":
    main()
