"""The programs and libraries that ship in the package, and the lives of what they hand out."""

import ctypes
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parent
"""The folder with bin, include and lib, to give to CMake or a C compiler."""


def bind(path: Path, **signatures: tuple[Any, ...]) -> ctypes.CDLL:
    """Each signature is a result's type and then the arguments'. A call releases the GIL."""
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def owner(holder: object, release: Callable[..., object], *arguments: object) -> None:
    """Calls `release` when `holder` is collected.

    It is not called at exit, when a daemon thread may still be using the thing, nor in a forked
    child, which has none of its threads.
    """
    process = os.getpid()
    finalizer = weakref.finalize(holder, lambda: os.getpid() == process and release(*arguments))
    finalizer.atexit = False
