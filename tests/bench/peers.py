"""The libraries. Each offers every set-up that might be its best, and the fastest is kept."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onednn
from native import Contender, allocate, copy_of, pointer
from problem import Case, Problem

from tuner import BUILD

ROW_MAJOR, PLAIN, TRANSPOSED, PACKED, B_MATRIX, ONE_OFFSET = 101, 111, 112, 151, 162, 173


def configure(case: Case) -> None:
    """Must come before any library is loaded."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(case.threads)
    # Idle threads spin between calls, but not for so long that they slow the next library.
    os.environ.update(KMP_BLOCKTIME="2", OPENBLAS_THREAD_TIMEOUT="22")
    if case.isa == "avx2":
        os.environ.update(
            MKL_ENABLE_INSTRUCTIONS="AVX2",
            ONEDNN_MAX_CPU_ISA="AVX2",
            OPENBLAS_CORETYPE="Haswell",
            LIBXSMM_TARGET="hsw",
        )


@functools.cache
def load(name: str) -> ctypes.CDLL:
    for folder in (Path(sys.prefix) / "lib", BUILD / "bench"):
        if (folder / name).exists():
            return ctypes.CDLL(str(folder / name))
    return ctypes.CDLL(name)


def blas(library: ctypes.CDLL, p: Problem) -> Iterator[Contender]:
    m, n, k = p.shape
    layouts = [(TRANSPOSED, p.weight, k)]
    if p.case.constant_weight:
        layouts.append((PLAIN, copy_of(p.weight.T), n))
    for form, weight, stride in layouts:
        gemm = (ROW_MAJOR, PLAIN, form, m, n, k, 1.0, p.data, k, weight, stride, 0.0, p.out, n)
        yield Contender("sgemm", [(library.cblas_sgemm, *gemm)])
        if m == 1:
            shape = (PLAIN, n, k) if form == TRANSPOSED else (TRANSPOSED, k, n)
            gemv = (ROW_MAJOR, *shape, 1.0, weight, stride, p.data, 1, 0.0, p.out, 1)
            yield Contender("sgemv", [(library.cblas_sgemv, *gemv)])


def mkl_bytes(library: ctypes.CDLL, p: Problem) -> Iterator[Contender]:
    m, n, k = p.shape
    no_offset = copy_of(np.zeros(1), np.int32)
    library.cblas_gemm_s8u8s32_pack_get_size.restype = c_size_t
    packed = allocate(library.cblas_gemm_s8u8s32_pack_get_size(B_MATRIX, m, n, k) // 4 + 1)
    library.cblas_gemm_s8u8s32_pack(
        ROW_MAJOR, B_MATRIX, TRANSPOSED, m, n, k, pointer(p.weight), k, pointer(packed)
    )
    for function, form, weight, stride in [
        (library.cblas_gemm_s8u8s32_compute, PACKED, packed, k),
        (library.cblas_gemm_s8u8s32, TRANSPOSED, p.weight, k),
        (library.cblas_gemm_s8u8s32, PLAIN, copy_of(p.weight.T, np.int8), n),
    ]:
        operands = (1.0, p.data, k, 0, weight, stride, 0, 0.0, p.out, n, no_offset)
        yield Contender("", [(function, ROW_MAJOR, PLAIN, form, ONE_OFFSET, m, n, k, *operands)])


def mkl(p: Problem) -> Iterator[Contender]:
    library = load("libmkl_rt.so")
    if p.case.dtype == "u8":
        yield from mkl_bytes(library, p)
        return
    yield from blas(library, p)
    if not p.case.constant_weight:
        return
    m, n, k = p.shape
    library.cblas_sgemm_pack_get_size.restype = c_size_t
    packed = allocate(library.cblas_sgemm_pack_get_size(B_MATRIX, m, n, k) // 4 + 1)
    library.cblas_sgemm_pack(
        ROW_MAJOR, B_MATRIX, TRANSPOSED, m, n, k, c_float(1), pointer(p.weight), k, pointer(packed)
    )
    arguments = (ROW_MAJOR, PLAIN, PACKED, m, n, k, p.data, k, packed, k, 0.0, p.out, n)
    yield Contender("packed", [(library.cblas_sgemm_compute, *arguments)])


def openblas(p: Problem) -> Iterator[Contender]:
    yield from blas(load("libopenblas.so.0"), p)


def libxsmm(p: Problem) -> Iterator[Contender]:
    """It is column-major, so it computes out^T = weight x data^T. It has no threads of its own."""
    library = load("libxsmm.so")
    library.libxsmm_smmdispatch.restype = c_void_p
    m, n, k = p.shape

    def kernel(columns: int) -> int:
        strides = [byref(c_int(stride)) for stride in (columns, k, n)]
        scales = [byref(c_float(1)), byref(c_float(0))]
        no_flags = [byref(c_int(0)), byref(c_int(0))]
        return library.libxsmm_smmdispatch(columns, m, k, *strides, *scales, *no_flags) or 0

    for width in sorted({n, min(n, 64), min(n, 24)}):
        calls: list[tuple[object, ...]] = []
        for first in range(0, n, width):
            rows = p.weight[first : first + width]
            panel = copy_of(rows.T)
            if not p.case.constant_weight:
                calls.append((library.libxsmm_otrans, panel, rows, 4, k, len(rows), k, len(rows)))
            calls.append((kernel(len(rows)), panel, p.data, p.out[0, first:]))
        if all(call[0] for call in calls):
            yield Contender(f"panels of {width}", calls)


@dataclass(frozen=True)
class Peer:
    name: str
    setups: Callable[[Problem], Iterator[Contender]]
    fuses_gelu: bool = False
    dtypes: tuple[str, ...] = ("f32",)

    def suits(self, case: Case) -> bool:
        return (self.fuses_gelu or not case.gelu) and case.dtype in self.dtypes


PEERS = [
    Peer("MKL", mkl, dtypes=("f32", "u8")),
    Peer(
        "oneDNN",
        lambda p: onednn.setups(load("libdnnl.so.3"), p),
        fuses_gelu=True,
        dtypes=("f32", "u8", "bf16"),
    ),
    Peer("OpenBLAS", openblas),
    Peer("libxsmm", libxsmm),
]
