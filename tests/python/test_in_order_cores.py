"""The issue counter, and what it says of the kernels for in-order cores."""

import importlib
import itertools
import pathlib

import pytest

import tiletune


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).resolve().parents[1] / "bench")
    module = importlib.import_module("arm_estimate")
    monkeypatch.setattr(module, "TILETUNE", tiletune.PREFIX / "bin/tiletune")
    return module


def whole(register):
    return [f"ldr q{register}, [x0]"]


def in_halves(register):
    return [
        f"ldr d{register}, [x0]",
        f"ldr x{register + 9}, [x0, #8]",
        f"ins v{register}.d[1], x{register + 9}",
    ]


def unpacked_6x16(load):
    """Each vector of weights loads while the other is in use. The data loads after four steps."""
    lines = []
    for step, vector in itertools.product(range(4), range(4)):
        weight = 6 + vector % 2
        multiplies = [
            f"fmla v{8 + 4 * row + vector}.4s, v{weight}.4s, v{row}.s[{step}]" for row in range(6)
        ]
        for pair in itertools.zip_longest(multiplies, load(13 - weight)):
            lines += filter(None, pair)
    return "\n".join(
        lines + [line for part in zip(*map(load, range(6)), strict=True) for line in part]
    )


def test_the_counter_ranks_kernels_as_arm_has_measured_them(bench):
    def shares(core):
        config = f"tile_m=8,tile_n=12,tile_k=4,pack_data=yes,pipeline={core}"
        packed = bench.estimate("packed_dense:m=64,n=96,k=256", core, "--config", config)
        share = bench.issue_counter.share_of_peak
        return packed, share(unpacked_6x16(in_halves), core), share(unpacked_6x16(whole), core)

    packed, split, plain = shares("a55")  # Arm has 99%, 75% and 57%.
    assert 1 >= packed > split > plain
    packed, split, plain = shares("a53")  # 69%, 36% and 36%.
    assert 0.8 > packed > max(split, plain)


@pytest.mark.parametrize("dtype", ["f32", "i8"])
@pytest.mark.parametrize(("core", "least"), [("a53", 0.65), ("a55", 0.9)])
def test_default_kernels_keep_an_in_order_core_busy(bench, core, least, dtype):
    for shape in ("m=128,n=384,k=384", "m=3136,n=24,k=144", "m=97,n=131,k=257"):
        workload = f"packed_dense:{shape},dtype={dtype}"
        assert bench.estimate(workload, core) >= least
