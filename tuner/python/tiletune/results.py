"""The fields of what the functions return. Times are in seconds."""

import html
from typing import Any, ClassVar

from ._display import Page, Record, Table, format_seconds


class Device(Record):
    """A CPU cluster or a GPU. Its `id` is what `device=` takes."""

    _columns = ("id", "kind", "name", "isa")
    id: str
    kind: str
    name: str
    isa: str | None
    celsius: float | None


class Result(Record):
    """The best kernel of a workload on a device. With no result, config and times are None."""

    _columns: ClassVar[tuple[str, ...]] = (
        "workload",
        "device",
        "threads",
        "seconds",
        "gflops",
        "config",
    )
    workload: str
    device: str
    threads: int
    isa: str
    cache: str
    config: str
    seconds: float
    seconds_low: float
    seconds_high: float
    gflops: float | None
    pack_seconds: float | None
    measured_at: str
    noisy: bool
    is_final: bool
    out_of_date: bool


class Cause(Record):
    """Why some trials failed, with one config that shows it."""

    outcome: str
    count: int
    detail: str
    config: str


class Tuned(Result):
    """A result, and the search that found it."""

    _columns = ("workload", "device", "seconds", "default_seconds", "gflops", "trials", "config")
    trials: int
    new_trials: int
    default_seconds: float | None
    wall_seconds: float
    failures: dict[str, int]
    causes: Table[Cause]


class Change(Result):
    """A result beside an older log's. A slowdown of 0.05 is 5%."""

    _columns = ("workload", "device", "baseline_seconds", "seconds", "slowdown", "regressed")
    baseline_config: str
    baseline_seconds: float
    slowdown: float
    regressed: bool


class Exported(Record):
    """A library's manifest, and the files that were written."""

    _columns = ("name", "files")
    name: str
    files: list[str]
    kernels: list[dict[str, Any]]


class Port(Record):
    """A model's input or output."""

    name: str
    type: str
    shape: list[int | str] | None
    description: str


class Workload(Record):
    workload: str
    count: int
    flops: float


class Unsupported(Record):
    node: str
    operator: str
    reason: str


class Stats(Record):
    """What a model is made of. It compiles if `unsupported` and `missing_dims` are empty."""

    opset: int
    inputs: Table[Port]
    outputs: Table[Port]
    missing_dims: list[str]
    operators: dict[str, int]
    parameters: int
    parameter_bytes: int
    flops: float | None
    workloads: Table[Workload]
    unsupported: Table[Unsupported]


class Timing(Record):
    """A run of a package. With `check`, errors are shares of a tensor's largest value."""

    _columns = ("model", "device", "threads", "seconds", "max_error")
    model: str
    device: str
    threads: int
    seconds: float
    seconds_low: float
    seconds_high: float
    max_error: float | None
    tolerance: float | None


class Compiled(Record):
    """What went into a package. `tuning` and `check` come with tune=, and `advice` with advice=."""

    _columns = ("device", "threads", "bytes", "steps", "kernels", "arena_bytes", "check")
    device: str
    threads: int
    bytes: int
    steps: int
    kernels: int
    arena_bytes: int
    workloads: Table[Result]
    tuning: Table[Tuned]
    check: Timing
    advice: Table[Record]
    builds: "Table[Compiled]"
    """Of a library, or of several devices. The other fields are then the first one's."""
    is_fallback: bool
    files: list[str]
    java_class: str


class PackagedModel(Record):
    """A model in a package, with a target for each device that it is built for."""

    name: str
    description: str
    inputs: Table[Port]
    outputs: Table[Port]
    states: Table[Record]
    dims: Table[Record]
    targets: Table[Record]


class Layer(Record):
    """A step of a model. `share_of_limit` is 1 where the hardware allows no more speed."""

    _columns = ("step", "name", "module", "operators", "seconds", "share_of_limit", "try")
    step: int
    name: str
    module: str | None
    kind: str
    operators: str
    backend: str
    seconds: float
    flops: float
    bytes: float
    share_of_limit: float | None
    bound_by: str | None
    tuned: bool | None
    workload: str | None
    config: str | None


class Profile(Record):
    """Where a model's time goes. `page` has the same with a drawing of the graph."""

    model: str
    device: str
    estimated: bool
    seconds: float
    layers: Table[Layer]
    page: Page

    def slowest(self, count: int = 20) -> Table[Layer]:
        return Table(sorted(self.layers, key=lambda layer: -layer.seconds)[:count])

    def __repr__(self) -> str:
        return f"{self._summary()}\n{self.slowest()}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._summary())}</p>{self.slowest()._repr_html_()}"

    def _summary(self) -> str:
        time = ("an estimated " if self.estimated else "") + format_seconds(self.seconds)
        return f"{self.model} on {self.device}: {time}. The slowest of {len(self.layers)} layers:"
