"""The issue counter, and what it says of the kernels for in-order cores."""

import importlib
import pathlib

import pytest

import tiletune


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).resolve().parents[1] / "bench")
    module = importlib.import_module("arm_estimate")
    monkeypatch.setattr(module, "TILETUNE", tiletune.PREFIX / "bin/tiletune")
    return module


def unpacked_6x16(load):
    """Four steps. Each vector of weights is loaded after its last use, and the data at the end."""
    lines = []
    for step in range(4):
        for vector in range(4):
            weight = 6 + vector % 2
            lines += [
                f"fmla v{8 + 4 * row + vector}.4s, v{weight}.4s, v{row}.s[{step}]"
                for row in range(6)
            ]
            lines += load(weight, lines)
    return "\n".join(lines + [line for row in range(6) for line in load(row, lines)])


def whole(register, _):
    return [f"ldr q{register}, [x0]"]


def in_halves(register, lines):
    lines.insert(-3, "ldr x9, [x0, #8]")
    return [f"ldr d{register}, [x0]", f"ins v{register}.d[1], x9"]


@pytest.mark.parametrize(("core", "published"), [("a53", 0.69), ("a55", 0.99)])
def test_the_counter_ranks_kernels_as_arm_has_measured_them(bench, core, published):
    share = bench.issue_counter.share_of_peak
    config = f"tile_m=8,tile_n=12,tile_k=4,pack_data=yes,pipeline={core}"
    packed = bench.estimate("packed_dense:m=64,n=96,k=256", core, "--config", config)
    assert packed == pytest.approx(published, abs=0.06)
    assert packed > share(unpacked_6x16(in_halves), core) > share(unpacked_6x16(whole), core)


@pytest.mark.parametrize("dtype", ["f32", "i8"])
@pytest.mark.parametrize(("core", "least"), [("a53", 0.65), ("a55", 0.9)])
def test_default_kernels_keep_an_in_order_core_busy(bench, core, least, dtype):
    for shape in ("m=128,n=384,k=384", "m=3136,n=24,k=144", "m=97,n=131,k=257"):
        workload = f"packed_dense:{shape},dtype={dtype}"
        assert bench.estimate(workload, core) >= least
