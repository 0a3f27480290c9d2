"""Apache TVM's MetaSchedule, with its default settings, on one thread."""

import contextlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

os.environ["TVM_NUM_THREADS"] = "1"

import numpy as np
import tvm  # type: ignore[import-not-found]

# This takes 20 s, which the first search should not pay.
import tvm.s_tir.tensor_intrin  # type: ignore[import-not-found]
from native import Contender
from problem import Problem
from tvm.s_tir import meta_schedule as ms

MOST_TRIALS = 256
MOST_SECONDS = 600


def tune(shape: list[int], folder: Path) -> None:
    """Leaves each kernel that took the lead in the folder, and their list in `leaders.json`."""
    m, n, k = shape
    data, weight = tvm.te.placeholder((m, k)), tvm.te.placeholder((n, k))
    # This marks the weight's layout as free, so TVM packs it ahead, and that is not timed.
    dense = tvm.te.create_prim_func([data, weight, tvm.topi.nn.dense(data, weight)])
    target = {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": 1}
    runner = ms.runner.LocalRunner()
    times: list[float] = []
    leaders: list[Any] = []
    start = time.monotonic()

    def run(candidate: Any) -> Any:
        if time.monotonic() - start > MOST_SECONDS:
            raise TimeoutError
        [future] = runner.run([candidate])
        if samples := future.result().run_secs:
            times.append(float(samples[0]))
            if times[-1] == min(times):
                file = folder / f"{len(times)}.tar"
                shutil.copy(candidate.artifact_path, file)
                weight_shape = list(candidate.args_info[1].shape)
                leaders.append([time.monotonic() - start, file.name, weight_shape])
        return future

    @tvm.ir.utils.derived_object
    class WatchedRunner(ms.runner.PyRunner):  # type: ignore[misc]
        def run(self, candidates: Any) -> list[Any]:
            return [run(candidate) for candidate in candidates]

    with contextlib.suppress(TimeoutError):
        ms.tune_tir(
            dense,
            tvm.target.Target(target),
            str(folder),
            MOST_TRIALS,
            builder=ms.builder.LocalBuilder(timeout_sec=120),  # Each batch imports for 20 s.
            runner=WatchedRunner(),
            num_tuning_cores="logical",
            seed=0,
        )
    result = {"leaders": leaders, "trials": len(times), "seconds": time.monotonic() - start}
    (folder / "leaders.json").write_text(json.dumps(result))


class Kernel(Contender):
    """Timed by TVM's own native loop."""

    def __init__(self, file: Path, weight_shape: list[int], p: Problem) -> None:
        super().__init__(file.name, [])
        self._module = tvm.runtime.load_module(str(file))
        # Weights of one value can be checked without knowing how they were to be packed.
        arrays = (p.data, np.ones(weight_shape, np.float32), p.out)
        self._tensors = [tvm.runtime.tensor(array) for array in arrays]
        self.time()
        if not np.allclose(self._tensors[2].numpy(), p.data.sum(1, keepdims=True), atol=1e-3):
            raise RuntimeError(f"TVM's {file} is wrong")

    def time(self, passes: int = 1) -> float:
        timer = self._module.time_evaluator(self._module.entry_name, tvm.cpu(), number=passes)
        return float(timer(*self._tensors).mean)
