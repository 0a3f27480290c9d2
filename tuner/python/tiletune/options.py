"""The keywords that each function takes.

They are the command's options, which `tiletune COMMAND --help` explains. An option that repeats
takes a list or a dict, and may be named in the plural. None leaves the default.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

FilePath: TypeAlias = str | os.PathLike[str]
Time: TypeAlias = str | float
"""As "30s" or "2m", or a number of seconds."""
Several: TypeAlias = FilePath | Sequence[FilePath]
OfKnobs: TypeAlias = Callable[[Mapping[str, Any]], Any]
"""A function of a dict that has each knob's value."""


class Agents(TypedDict, total=False):
    agent: Several | None
    agents: Several | None
    credentials: FilePath | None
    insecure: bool


class Reach(Agents, total=False):
    """How to reach a device, and how long to wait for it."""

    cool_time: Time
    min_battery: int
    reconnect_time: Time


class Log(TypedDict, total=False):
    db: FilePath | None


class Device(Log, total=False):
    device: str | None
    threads: int | None
    isa: str | None
    cache: Literal["warm", "cold"] | None


class Plan(TypedDict, total=False):
    """All that decides which kernels a model needs."""

    dims: Mapping[str, object]
    """Each is a size, or a pair of bounds."""
    usual: Mapping[str, object]
    """Each is a size, or a list of them."""
    state: Mapping[str, str]
    states: Mapping[str, str]
    strict_math: bool
    fast_math: bool
    weights: str | None
    precision: str | None
    act: str | None
    state_type: str | None
    max_workspace: str | int | None


class Devices(Agents, Log, total=False):
    snapshot: FilePath | None
    save_snapshot: FilePath | None


class Tune(Reach, Device, Plan, total=False):
    trials: int | None
    time: Time | None
    total_time: Time | None
    strategy: str
    seed: int
    jobs: int | None
    shard: str
    check_only: bool
    remeasure: bool
    imported: bool
    any_m: bool
    splits: Mapping[str, str] | Sequence[str]
    pins: Mapping[str, str | int] | Sequence[str]


class Definition(TypedDict, total=False):
    """A kernel of your own. All are keys of its .toml file, but for `expected`."""

    entry: str | None
    knobs: Mapping[str, Any]
    """Each is a list, a range, or a dict such as {"split": 512, "outputs": 3}."""
    default: Mapping[str, str | float] | None
    defines: Mapping[str, str | float] | None
    constraints: str | OfKnobs | Sequence[str | OfKnobs] | None
    workgroups: OfKnobs | Sequence[str | int] | None
    """For a shader: one to three counts."""
    inputs: Mapping[str, Any]
    """Each is an array, a .npy file, or for random values a dict such as {"shape": [64, 64]}."""
    expected: Mapping[str, Any] | Callable[..., Any] | None
    """The outputs' right values, or a function that gives them from the inputs, in order."""
    outputs: Mapping[str, Any] | None
    """Each is a shape, an array like it, or a dict. One that is not expected is checked against the
    default config."""
    scratch: Mapping[str, Any] | None
    rtol: float | None
    atol: float | None
    alignment: int | None
    include: Several | None
    flags: Sequence[str] | None
    flops: float | None
    timeout: float | None


class TuneKernel(Definition, Tune, total=False):
    pass


class Best(Device, Plan, total=False):
    nearest: bool
    baseline: FilePath | None
    max_regression: str | None


class Export(Agents, Device, Plan, total=False):
    abi: str | None
    any_m: bool
    require_tuned: bool
    config: str | None
    snapshot: Several | None
    snapshots: Several | None
    devices: Sequence[str]
    isas: Sequence[str]


class Report(Log, Plan, total=False):
    output: FilePath | None


class Stats(Plan, total=False):
    dump_passes: FilePath | None


class Compile(Reach, Device, Stats, total=False):
    output: FilePath | None
    tune: Time | None
    name: str | None
    advice: bool
    max_submit: Time | None
    jobs: int | None
    require_tuned: bool
    snapshot: Several | None
    snapshots: Several | None
    devices: Sequence[str]
    isas: Sequence[str]


class Library(Compile, total=False):
    abi: str | Sequence[str]
    abis: Sequence[str]
    java_package: str | None
    no_fallback: bool


class Timed(Reach, total=False):
    """Which build of a package to run, and for how long."""

    name: str | None
    build: int | None
    device: str | None
    threads: int | None
    time: Time | None


class Run(Timed, total=False):
    check: FilePath | None
    tolerance: str | None
    steps: bool
    outputs: Mapping[str, FilePath]


class Profile(Timed, Log, total=False):
    output: FilePath | None
    static: bool
    slower_than: Time | None


class Torch(TypedDict, total=False):
    """How a PyTorch module is exported."""

    example_inputs: Any
    """A tensor, a tuple of forward's arguments, or a dict of its keyword arguments."""
    input_names: Sequence[str] | None
    """In the order of the examples. By default, the names of forward's parameters."""
    output_names: Sequence[str] | None
    """By default, the keys of a module that returns a dict."""
    dynamic_axes: Mapping[str, Mapping[int, str]] | None
    """Names the axes that `dims` sets or bounds, as in {"x": {0: "batch"}}."""


class CompileAny(Compile, Torch, total=False):
    pass


class LibraryAny(Library, Torch, total=False):
    pass
