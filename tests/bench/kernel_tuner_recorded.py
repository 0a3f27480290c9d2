"""The trials that tiletune and Kernel Tuner take to reach 95% of the best, on recorded spaces.

The spaces are cache files from github.com/AutoTuningAssociation/benchmark_hub. A trial is a config
that has not been tried before, whether or not it works. Kernel Tuner's medians are kept in
build/bench, as they take long to find.
"""

import argparse
import contextlib
import copy
import gzip
import json
import random
import statistics
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kernel_tuner  # type: ignore[import-not-found]
import numpy as np

BUILD = Path(__file__).resolve().parents[2] / "build"
SEEDS = 20
MOST_TRIALS = 400
SHARE_OF_BEST = 0.95
# All that need no other tuner installed, but for brute force. The slowest to run is last.
STRATEGIES = """
    genetic_algorithm hybrid_vndx adaptive_tabu_greywolf greedy_ils greedy_mls ordered_greedy_mls
    mls simulated_annealing dual_annealing diff_evo pso firefly_algorithm basinhopping minimize
    random_sample bayes_opt
""".split()  # noqa: SIM905


@dataclass
class Recording:
    knobs: dict[str, list[int]]
    # 0 for a config that failed.
    times: dict[tuple[int, ...], float]

    @staticmethod
    def read(path: Path) -> "Recording":
        cache = json.loads(gzip.decompress(path.read_bytes()))
        names = cache["tune_params_keys"]
        times = {}
        for row in cache["cache"].values():
            worked = isinstance(row["time"], float) and row["time"] < 1e19
            times[tuple(row[name] for name in names)] = row["time"] if worked else 0.0
        return Recording({name: cache["tune_params"][name] for name in names}, times)

    def has(self, config: dict[str, int]) -> bool:
        return tuple(config[name] for name in self.knobs) in self.times

    def table(self) -> str:
        return "".join(
            ",".join(f"{k}={v}" for k, v in zip(self.knobs, config, strict=True)) + f" {time}\n"
            for config, time in self.times.items()
        )

    def write_cache(self, path: Path) -> None:
        rows = {}
        for config, time in self.times.items():
            outcome = {"time": time} if time else {"__error__": "RuntimeFailedConfig"}
            rows[",".join(map(str, config))] = dict(zip(self.knobs, config, strict=True)) | outcome
        head = {"device_name": "recorded", "kernel_name": "kernel", "problem_size": [1]}
        knobs = {"tune_params_keys": list(self.knobs), "tune_params": self.knobs}
        path.write_text(json.dumps(head | knobs | {"objective": "time", "cache": rows}, indent=0))


class Decided(BaseException):
    """Ends a search, past the handlers of its strategy."""


class Contest:
    """A strategy in Kernel Tuner's eyes, which runs all the true ones on the space it is given."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.goal = min(time for time in recording.times.values() if time) / SHARE_OF_BEST
        self.medians: dict[str, float] = {}

    def tune(self, space: Any, runner: Any, options: Any) -> list[object]:
        for name in STRATEGIES:
            # A strategy is followed only while it could still be the best.
            most = min([MOST_TRIALS, *(2 * m for m in self.medians.values())])
            counts: list[float] = []
            for seed in range(SEEDS):
                counts.append(self.count(name, seed, most, (space, runner, options)))
                if counts.count(np.inf) >= SEEDS / 2:
                    break
            self.medians[name] = statistics.median(counts)
        return []

    def count(self, name: str, seed: int, most: float, setting: tuple[Any, Any, Any]) -> float:
        space, runner, options = map(copy.copy, setting)
        runner.visited_results = set()
        options["budget"] = kernel_tuner.util.TuningBudget(None, MOST_TRIALS)
        options["max_fevals"] = MOST_TRIALS
        options.strategy_options = kernel_tuner.interface.Options(max_fevals=MOST_TRIALS)
        tried: dict[tuple[int, ...], float] = {}
        simulate = runner.run

        def run(configs: Any, tuning_options: Any) -> Any:
            configs = list(configs)
            for config in map(tuple, configs):
                if config in self.recording.times:
                    tried[config] = self.recording.times[config]
                    if 0 < tried[config] <= self.goal or len(tried) >= most:
                        raise Decided
            return simulate(configs, tuning_options)

        runner.run = run
        random.seed(seed)
        np.random.seed(seed)
        with contextlib.suppress(Decided):
            kernel_tuner.interface.strategy_map[name].tune(space, runner, options)
        return len(tried) if any(0 < time <= self.goal for time in tried.values()) else np.inf


def theirs(name: str, recording: Recording) -> dict[str, float]:
    kept = BUILD / f"bench/kernel-tuner-{kernel_tuner.__version__}-{name}.json"
    if not kept.exists():
        contest = Contest(recording)
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            recording.write_cache(cache := Path(folder) / "cache.json")
            kernel_tuner.tune_kernel(
                *("kernel", "void kernel() {}", 1, [], recording.knobs),
                restrictions=recording.has,
                strategy=contest,
                cache=cache,
                simulation_mode=True,
                lang="C",
                quiet=True,
            )
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(contest.medians))
    return dict(json.loads(kept.read_text()))


def ours(recording: Recording) -> float:
    command = [BUILD / "bin/trials-to-best-bench", "auto", SEEDS, MOST_TRIALS, SHARE_OF_BEST]
    lines = subprocess.check_output(list(map(str, command)), input=recording.table(), text=True)
    return statistics.median(n if n <= MOST_TRIALS else np.inf for n in map(int, lines.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="each as KERNEL/GPU.json.gz")
    wins = 0
    files = parser.parse_args().files
    print(f"{'space':32}{'configs':>8}{'tiletune':>10}{'theirs':>8}  by")
    for path in files:
        name = f"{path.parent.name}-{path.name.partition('.')[0]}"
        recording = Recording.read(path)
        medians = theirs(name, recording)
        best = min(medians, key=lambda strategy: medians[strategy])
        own = ours(recording)
        wins += own < medians[best]
        print(f"{name:32}{len(recording.times):8}{own:10}{medians[best]:8}  {best}", flush=True)
    print(f"tiletune takes fewer trials on {wins} of {len(files)} spaces")


if __name__ == "__main__":
    main()
