"""Narrow weights against f32 ones, each put out of the caches before every call."""

import argparse
import ctypes
import random
import statistics
import tempfile
from pathlib import Path

from native import Contender, pinned, pointer, probes
from problem import Case, Problem, exported

from tuner import tiletune

DTYPES = ["f32", "f16w", "i8w"]


def time_cold(contender: Contender) -> float:
    weight = contender.calls[0][2]
    probes.evict(pointer(weight), ctypes.c_int64(weight.nbytes))
    return contender.time()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for extent, default in {"-m": 1, "-n": 3072, "-k": 1024}.items():
        parser.add_argument(extent, type=int, default=default)
    parser.add_argument("--isa")
    parser.add_argument("--rounds", type=int, default=500)
    a = parser.parse_args()

    contenders, configs = [], {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "bench.db"
        for dtype in DTYPES:
            case = Case(dtype, isa=a.isa, dtype=dtype, cache="cold")
            tuned = tiletune("tune", case.workload(a.m, a.n, a.k), *case.options(), "--db", log)
            configs[dtype] = tuned["results"][0]["config"]
            p = Problem(case, a.m, a.n, a.k)
            contenders.append(exported(dtype, p, log))
            p.check(contenders[-1])
    with pinned():
        for _ in range(a.rounds):
            for contender in random.sample(contenders, len(contenders)):
                contender.samples.append(time_cold(contender))

    print("| dtype | Time | Weights | Against f32 | Config |\n| --- | --: | --: | --: | --- |")
    for contender in contenders:
        seconds = statistics.median(contender.samples)
        rate = contender.calls[0][2].nbytes / seconds / 1e9
        lead = statistics.median(contenders[0].samples) / seconds
        cells = [f"{1e6 * seconds:.0f} us", f"{rate:.1f} GB/s", f"{lead:.2f}"]
        print(f"| {contender.name} | {' | '.join(cells)} | {configs[contender.name]} |")


if __name__ == "__main__":
    main()
