"""The configs of the blur example that tiletune and Kernel Tuner measure in a second.

Both compile with the same Clang and flags, check every config against the same array, and choose
configs at random. Each tuner's time is that of its whole call, from an empty log.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kernel_tuner  # type: ignore[import-not-found]
import numpy as np
import numpy.typing as npt

import tiletune

SOURCE = Path(__file__).resolve().parents[2] / "docs/examples/kernels/blur.c"
KNOBS = {
    "TILE_X": [16, 32, 64, 128, 256, 512],
    "TILE_Y": list(range(4, 65, 4)),
    "LANES": [1, 4, 8, 16],
    "UNROLL": [1, 2, 4],
}
CONSTRAINTS = ["LANES * UNROLL <= TILE_X"]
# Kernel Tuner compiles C as C++, and its function must time itself.
TIMER = """
#include <time.h>
float timed(const float* image, float* blurred) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  blur((const float(*)[W])image, (float(*)[kColumns])blurred);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}
"""

Image = npt.NDArray[np.float32]


def blur(image: Image) -> Image:
    sums = image.astype(np.float64)
    for axis in (0, 1):
        sums = np.apply_along_axis(np.convolve, axis, sums, [1, 4, 6, 4, 1], "valid") / 16
    return np.ascontiguousarray(sums, np.float32)


def ours(image: Image, blurred: Image, trials: int, strategy: str = "random") -> int:
    with tempfile.TemporaryDirectory() as folder:
        tuned = tiletune.tune_kernel(
            SOURCE,
            defines=dict(zip("HW", image.shape, strict=True)),
            knobs=KNOBS,
            constraints=CONSTRAINTS,
            inputs={"image": image},
            expected={"blurred": blurred},
            strategy=strategy,
            trials=trials,
            db=Path(folder) / "log.db",
        )
    assert not tuned.failures
    return tuned.trials


def theirs(image: Image, blurred: Image, trials: int) -> int:
    sizes = [f"-D{name}={size}" for name, size in zip("HW", image.shape, strict=True)]
    results, _ = kernel_tuner.tune_kernel(
        *("timed", SOURCE.read_text() + TIMER, 1, [image, np.zeros_like(blurred)], KNOBS),
        restrictions=CONSTRAINTS,
        answer=[None, blurred],
        atol=1e-5,
        strategy="random_sample",
        strategy_options={"max_fevals": trials, "fraction": 1},
        lang="C",
        compiler="clang-19",
        compiler_options=["-O3", "-march=native", "-Drestrict=__restrict", *sizes],
        quiet=True,
    )
    return sum(isinstance(row["time"], float) for row in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=516, help="of the square image")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    image = np.random.default_rng(1).random((options.size, options.size), np.float32)
    job = image, blur(image), options.trials
    tuners: dict[str, Callable[[], int]] = {
        "Kernel Tuner": lambda: theirs(*job),
        "tiletune": lambda: ours(*job),
        "tiletune, with its own search": lambda: ours(*job, strategy="auto"),
    }
    rates: dict[str, list[float]] = {name: [] for name in tuners}
    for _ in range(options.rounds):
        for name, tune in tuners.items():
            start = time.perf_counter()
            rates[name].append(tune() / (time.perf_counter() - start))
    for name, own in rates.items():
        ratios = [a / b for a, b in zip(own, rates["Kernel Tuner"], strict=True)]
        print(
            f"{name:30}{statistics.median(own):6.1f} a second, {statistics.median(ratios):.2f}x "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
