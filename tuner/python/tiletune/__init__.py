"""Tunes kernels for a device, and compiles and runs ONNX models with them.

    package = tiletune.compile("model.onnx", dims={"batch": 1}, tune="30s")
    outputs = tiletune.Session(package).run({"x": x})

Keywords are the options of the `tiletune` command, with _ for -, and have the same defaults.
`tiletune.options` lists them, and `tiletune.results` the fields of what comes back.
"""

from . import options, results
from ._custom import Kernel, tune_kernel
from ._display import Page, Record, Table
from ._errors import Error, InputError, JobError, TiletuneWarning
from ._kernels import best, devices, export, report, tune
from ._model import Model, compile, compile_library
from ._native import PREFIX
from ._package import Package, link
from ._runtime import version as _version
from ._session import Session
from ._tensors import TensorInfo

__version__ = _version()

__all__ = [
    "PREFIX",
    "Error",
    "InputError",
    "JobError",
    "Kernel",
    "Model",
    "Package",
    "Page",
    "Record",
    "Session",
    "Table",
    "TensorInfo",
    "TiletuneWarning",
    "best",
    "compile",
    "compile_library",
    "devices",
    "export",
    "link",
    "options",
    "report",
    "results",
    "tune",
    "tune_kernel",
]
