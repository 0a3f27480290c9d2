"""Buffers, native calls, and timing them in turns."""

import contextlib
import ctypes
import mmap
import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tuner import BUILD

Array = NDArray[Any]

probes = ctypes.CDLL(str(BUILD / "tests/bench/libtiletune_probes.so"))
probes.time_calls.restype = ctypes.c_double

SAMPLE_SECONDS = 0.25e-3
# Long enough for every library's idle threads to stop spinning.
SETTLE_SECONDS = 0.012
# Cores that have idled take this long to regain their caches and their speed.
WAKE_SECONDS = 0.004


def allocate(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """Poisoned, aligned to 64 bytes, and on ordinary pages: NumPy would ask for huge ones."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    pages = mmap.mmap(-1, size + 8192, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    array = np.frombuffer(pages, np.uint8, size, 64 * random.randrange(64))
    array.fill(0xFF)
    return array.view(dtype).reshape(shape)


def copy_of(values: Array, dtype: DTypeLike = np.float32) -> Array:
    array = allocate(*values.shape, dtype=dtype)
    array[...] = values
    return array


def address(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    if value is None or isinstance(value, int):
        return value or 0
    return ctypes.cast(value, ctypes.c_void_p).value or 0


def pointer(value: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(address(value))


@dataclass
class Contender:
    """One way to do the job. Each call is a function and its arguments."""

    name: str
    calls: Sequence[Sequence[Any]]
    # What the calls need but do not name.
    keep_alive: Any = None
    samples: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._table = np.zeros((len(self.calls), 18), np.int64)
        for row, call in zip(self._table, self.calls, strict=True):
            floats = [value for value in call if isinstance(value, float)]
            others = [address(value) for value in call if not isinstance(value, float)]
            row[: len(others)] = others
            row[17:].view(np.float32)[: len(floats)] = floats
        self._arguments = (pointer(self._table), ctypes.c_size_t(len(self.calls)))

    def time(self, passes: int = 1) -> float:
        return float(probes.time_calls(*self._arguments, ctypes.c_int64(passes)))

    def warm_up(self, seconds: float) -> None:
        """By the clock: a count of calls would leave some contenders colder than others."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.time()

    def passes_for(self, seconds: float) -> int:
        rough = min(self.time() for _ in range(3))
        closer = self.time(max(1, round(seconds / rough / 2)))
        return max(1, round(seconds / min(rough, closer)))

    def seconds(self) -> float:
        """As tiletune's finals take it: the median of the fastest of each three samples."""
        return statistics.median(
            min(self.samples[i : i + 3]) for i in range(0, len(self.samples), 3)
        )


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """This thread gets the last core, and every library's helper threads the one before."""
    cores = sorted(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(thread, {cores[-1] if thread == os.getpid() else cores[-2:][0]})
    yield
    os.sched_setaffinity(0, cores)


def time_in_turns(
    contenders: Sequence[Contender], seconds: float, threads: int, fewest_samples: int = 15
) -> None:
    """Samples are of equal length, so that each is as exposed to interference as any other."""
    for contender in contenders:
        contender.time()  # Libraries start their threads at the first call.
        contender.samples.clear()
    with pinned():
        length = max(SAMPLE_SECONDS, min(contenders[0].time() for _ in range(3)))
        turns = [(contender, contender.passes_for(length)) for contender in contenders]
        deadline = time.monotonic() + seconds
        while len(contenders[0].samples) < fewest_samples or time.monotonic() < deadline:
            random.shuffle(turns)
            for contender, passes in turns:
                if threads > 1:
                    time.sleep(SETTLE_SECONDS)
                    contender.warm_up(WAKE_SECONDS)
                contender.time(passes * (1 if length > 5e-3 else 2))
                contender.samples += [contender.time(passes) for _ in range(3)]
