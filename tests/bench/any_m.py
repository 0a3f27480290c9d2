"""One function for any m, against a kernel tuned for each very m."""

import argparse
import ctypes
import statistics
import tempfile
import time
from pathlib import Path

from native import Contender, allocate, pointer, time_in_turns
from problem import CASES, Problem, exported

from tuner import tiletune


def export_any_m(workload: str, options: list[str], folder: Path) -> ctypes.CDLL:
    command = [workload, "--any-m", *options, "--db", str(folder / "any.db")]
    start = time.monotonic()
    tuned = tiletune("tune", *command)["results"]
    print(f"tuned in {time.monotonic() - start:.0f} s, up to {tuned[-1]['workload']}")
    tiletune("export", *command, "--require-tuned", "--name", "any", "-o", folder)
    library = ctypes.CDLL(str(folder / "libany.so"))
    library.any_weight_bytes.restype = ctypes.c_size_t
    library.any_workspace_bytes.restype = ctypes.c_size_t
    return library


def slowdown(library: ctypes.CDLL, p: Problem, log: Path) -> float:
    m = p.shape[0]
    tiletune("tune", p.case.workload(*p.shape), *p.case.options(), "--db", log)
    packed = allocate(library.any_weight_bytes() // 4)
    library.any_pack_weight(pointer(p.weight), pointer(packed))
    workspace = allocate(library.any_workspace_bytes() // 4 + 1)
    varying = Contender("any m", [(library.any, m, p.data, packed, p.out, workspace, None)])
    fixed = exported(f"m={m}", p, log)
    p.check(varying)
    p.check(fixed)
    time_in_turns([fixed, varying], seconds=0.4, threads=1)
    print(f"{m:4} {fixed.seconds() * 1e6:8.1f} {varying.seconds() * 1e6:8.1f}", flush=True)
    return varying.seconds() / fixed.seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=["packed", "avx2"], default="packed")
    parser.add_argument("--sizes", default="1/8/32/128", help="the m that --any-m is given")
    parser.add_argument("-n", type=int, default=768)
    parser.add_argument("-k", type=int, default=768)
    parser.add_argument("--step", type=int, default=1, help="take only every so many m")
    a = parser.parse_args()
    case = CASES[a.case]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = export_any_m(f"packed_dense:m={a.sizes},n={a.n},k={a.k}", case.options(), folder)
        print("   m   own us   any us")
        ratios = {
            m: slowdown(library, Problem(case, m, a.n, a.k), folder / "each.db")
            for m in range(1, 257, a.step)
        }
    for most in (16, 256):
        some = {m: ratio for m, ratio in ratios.items() if m <= most}
        worst = max(some, key=some.__getitem__)
        print(
            f"up to m={most}: {statistics.geometric_mean(some.values()):.3f} times as long as a "
            f"geometric mean, and at worst {some[worst]:.3f}, at m={worst}"
        )


if __name__ == "__main__":
    main()
