"""What is computed, and whether a contender gets it right."""

import ctypes
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from native import Contender, allocate, copy_of, pointer

from tuner import tiletune


@dataclass(frozen=True)
class Case:
    title: str
    constant_weight: bool = True
    threads: int = 1
    isa: str | None = None
    gelu: bool = False
    dtype: str = "f32"
    cache: str = "warm"

    def workload(self, m: int, n: int, k: int) -> str:
        operation = "packed_dense" if self.constant_weight else "dense"
        epilogue = ",epilogue=bias+gelu" if self.gelu else ""
        return f"{operation}:m={m},n={n},k={k},dtype={self.dtype}{epilogue}"

    def options(self) -> list[str]:
        isa = ["--isa", self.isa] if self.isa else []
        return ["--threads", str(self.threads), "--cache", self.cache, *isa]


CASES = {
    "packed": Case("`packed_dense`, 1 thread"),
    "avx2": Case("`packed_dense`, AVX2", isa="avx2"),
    "threads": Case("`packed_dense`, 2 threads", threads=2),
    "dense": Case("`dense`, 1 thread", constant_weight=False),
    "gelu": Case("`packed_dense`, `bias+gelu`", gelu=True),
    "u8": Case("`packed_dense`, `dtype=u8`", dtype="u8"),
    "bf16": Case("`packed_dense`, `dtype=bf16`", dtype="bf16"),
}


class Problem:
    """One shape's tensors, which all contenders share."""

    def __init__(self, case: Case, m: int, n: int, k: int) -> None:
        random = np.random.default_rng(0)
        self.case = case
        self.shape = (m, n, k)
        self.bias = copy_of(random.uniform(-1, 1, n))
        # What the kernel takes between the weight and the epilogue's operands.
        self.quantisation: list[object] = []
        weight = random.uniform(-3, 3, (n, k)) / math.sqrt(k)
        if case.dtype == "u8":
            # Seven bits, since without VNNI the libraries saturate. They are given no zero point.
            self.data = copy_of(random.integers(0, 256, (m, k)), np.uint8)
            self.weight = copy_of(random.integers(-64, 64, (n, k)), np.int8)
            self.quantisation = [0]
        else:
            self.data = copy_of(random.uniform(-1, 1, (m, k)))
            self.weight = copy_of(weight, np.float16 if case.dtype == "f16w" else np.float32)
        if case.dtype == "bf16":
            for floats in (self.data, self.weight):
                floats.view(np.uint32)[...] &= 0xFFFF0000
        scale = copy_of(np.ones(n))
        if case.dtype == "i8w":
            scale[:] = np.abs(weight).max(axis=1) / 127
            self.weight = copy_of(np.rint(weight / scale[:, np.newaxis]), np.int8)
            self.quantisation = [scale]
        self.out = allocate(m, n, dtype=np.int32 if case.dtype == "u8" else np.float32)
        self.expected = self.data.astype(np.float64) @ self.weight.T.astype(np.float64) * scale
        if case.gelu:
            x = self.expected + self.bias
            self.expected = x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))

    def check(self, contender: Contender) -> None:
        self.out.view(np.uint8).fill(0xFF)
        contender.time()
        error = np.abs(self.out - self.expected).max()
        if not error < 1e-4:
            raise RuntimeError(f"{contender.name} is off by {error} on {self.shape}")


def exported(name: str, p: Problem, log: Path, config: str | None = None) -> Contender:
    return bind(name, export(p, log, config), p)


def export(p: Problem, log: Path, config: str | None) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        workload = p.case.workload(*p.shape)
        options = [*p.case.options(), *(["--config", config] if config else [])]
        tiletune("export", workload, *options, "--db", log, "--name", "kernel", "-o", folder)
        return ctypes.CDLL(f"{folder}/libkernel.so")


def bind(name: str, library: ctypes.CDLL, p: Problem) -> Contender:
    """With a packed weight and a workspace of its own."""
    library.kernel_workspace_bytes.restype = ctypes.c_size_t
    weight = p.weight
    if p.case.constant_weight:
        library.kernel_weight_bytes.restype = ctypes.c_size_t
        weight = allocate(library.kernel_weight_bytes() // 4)
        library.kernel_pack_weight(pointer(p.weight), pointer(weight))
    library.tiletune_pool_create.restype = ctypes.c_void_p
    pool = library.tiletune_pool_create(p.case.threads, None) if p.case.threads > 1 else None
    workspace = allocate(library.kernel_workspace_bytes() // 4 + 1)
    operands = [p.data, weight, *p.quantisation, *([p.bias] if p.case.gelu else []), p.out]
    return Contender(name, [(library.kernel, *operands, workspace, pool)])
