"""The functions that work on kernels and on the log of results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from . import options, results
from ._display import Page, Table, table_of
from ._job import run_job
from ._words import listed
from .options import FilePath

if TYPE_CHECKING:
    from typing_extensions import Unpack

Workloads: TypeAlias = FilePath | Sequence[FilePath]


def devices(**keywords: Unpack[options.Devices]) -> Table[results.Device]:
    """Lists the CPU clusters and GPUs of this machine, or of `agents`."""
    return table_of(results.Device, run_job("devices", keywords.items())["devices"])


def tune(*workloads: Workloads, **keywords: Unpack[options.Tune]) -> Table[results.Tuned]:
    """Searches for the fastest correct kernels, and logs every trial.

        results = tiletune.tune("packed_dense:m=128,n=768,k=768", agents=["adb://"], time="30s")
        results[0].config, results[0].seconds

    A workload is a spelling such as that one, a CSV file of shapes, an .onnx file, a Model, a
    kernel's .toml file or a Kernel.
    Ctrl-C stops the search. The finished trials stay in the log, and the same call resumes.
    """
    answer = run_job("tune", keywords.items(), workload=_flatten(workloads))
    return table_of(results.Tuned, answer["results"])


def best(*workloads: Workloads, **keywords: Unpack[options.Best]) -> Table[results.Result]:
    """Lists the log's best results for these workloads, or for all. It needs no device.

    A workload that has no result has no row, and a note says why. With `baseline`, each row is a
    results.Change.
    """
    answer = run_job("best", keywords.items(), workload=_flatten(workloads))
    kind = results.Change if "regressions" in answer else results.Result
    return table_of(kind, answer["results"])


def export(
    *workloads: Workloads, name: str, output: FilePath, **keywords: Unpack[options.Export]
) -> results.Exported:
    """Writes the best kernels into the folder `output`: a C library, or for a GPU a package."""
    return results.Exported(
        run_job("export", keywords.items(), workload=_flatten(workloads), name=name, output=output)
    )


def report(*workloads: Workloads, **keywords: Unpack[options.Report]) -> Page:
    """Writes the log, or these workloads of it, as one page: `output`, by default report.html."""
    return Page(run_job("report", keywords.items(), workload=_flatten(workloads))["file"])


def _flatten(workloads: Sequence[Workloads]) -> list[object]:
    return [workload for several in workloads for workload in listed(several)]
