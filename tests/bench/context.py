"""A context of the C API, on NumPy's arrays."""

import ctypes
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("rank", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("bytes", ctypes.c_size_t),
        ("description", ctypes.c_char_p),
    )


def addresses(arrays: Sequence[Any]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Context:
    def __init__(self, library: Path, package: Path, threads: int = 1) -> None:
        self.c = c = ctypes.CDLL(str(library))
        for function in (c.tiletune_model_open, c.tiletune_context_create, c.tiletune_pool_create):
            function.restype = ctypes.c_void_p
        for function in (c.tiletune_context_input, c.tiletune_context_output):
            function.restype = ctypes.POINTER(Tensor)
        c.tiletune_error.restype = ctypes.c_char_p
        model = self.made(c.tiletune_model_open(os.fsencode(package), None))
        self.handle = self.made(c.tiletune_context_create(model))
        self.pool = self.made(c.tiletune_pool_create(threads, None))
        inputs, outputs = c.tiletune_model_inputs(model), c.tiletune_model_outputs(model)
        self.inputs = [c.tiletune_context_input(self.handle, i)[0] for i in range(inputs)]
        self.outputs = [c.tiletune_context_output(self.handle, i)[0] for i in range(outputs)]
        c.tiletune_model_close(model)

    def close(self) -> None:
        self.c.tiletune_pool_destroy(self.pool)
        self.c.tiletune_context_destroy(self.handle)

    def made(self, address: int | None) -> ctypes.c_void_p:
        self.check(address is None)
        return ctypes.c_void_p(address)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.c.tiletune_error().decode())

    def bind(self, inputs: dict[str, Any]) -> tuple[Callable[[], None], list[Any]]:
        """A call that sets the shapes and runs, and the room for its outputs."""
        given = [np.asarray(inputs[port.name.decode()], order="C") for port in self.inputs]
        extents = [np.array(x.shape, np.int64) for x in given]
        shapes = addresses(extents)
        self.check(self.c.tiletune_context_set_shapes(self.handle, shapes))
        room = [np.zeros(port.bytes, np.uint8).view(port.type.decode()) for port in self.outputs]
        ports = (addresses(given), addresses(room), self.pool)

        def call(_kept: Any = (given, extents, room)) -> None:
            self.check(
                self.c.tiletune_context_set_shapes(self.handle, shapes)
                or self.c.tiletune_context_run(self.handle, *ports)
            )

        return call, room

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        call, room = self.bind(inputs)
        call()
        return [
            y[: port.bytes // y.itemsize].reshape(port.shape[: port.rank])
            for port, y in zip(self.outputs, room, strict=True)
        ]

    def truncate(self, length: int) -> None:
        self.check(self.c.tiletune_context_truncate(self.handle, ctypes.c_int64(length)))
