"""A model in this process, through the C API of tiletune_runtime.h."""

import ctypes
from ctypes import POINTER, addressof, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ._errors import Error, InputError, JobError
from ._native import PREFIX, bind, owner
from ._tensors import Array, Shape, TensorInfo


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("rank", c_int),
        ("shape", c_void_p),
        ("bytes", c_size_t),
        ("description", c_char_p),
        ("dims", POINTER(c_char_p)),
    )

    def live_shape(self) -> "ctypes.Array[c_int64]":
        return (c_int64 * int(self.rank)).from_address(self.shape or 0)

    def info(self) -> TensorInfo:
        most = tuple(self.live_shape())
        dims = zip(self.dims[: self.rank], most, strict=True)
        shape = tuple(size if name is None else _text(name) or None for name, size in dims)
        dtype = np.dtype(self.type.decode())
        return TensorInfo(_text(self.name), shape, dtype, most, _text(self.description))


_c = bind(
    PREFIX / "lib" / "libtiletune_runtime.so",
    tiletune_version=(c_char_p,),
    tiletune_error=(c_char_p,),
    tiletune_error_is_input=(c_int,),
    tiletune_pool_create=(c_void_p, c_int, c_void_p),
    tiletune_pool_destroy=(None, c_void_p),
    tiletune_model_open_on=(c_void_p, c_char_p, c_char_p, c_char_p),
    tiletune_model_close=(None, c_void_p),
    tiletune_model_inputs=(c_int, c_void_p),
    tiletune_model_outputs=(c_int, c_void_p),
    tiletune_model_input=(POINTER(_Tensor), c_void_p, c_int),
    tiletune_model_output=(POINTER(_Tensor), c_void_p, c_int),
    tiletune_model_threads=(c_int, c_void_p),
    tiletune_model_device=(c_char_p, c_void_p),
    tiletune_context_create=(c_void_p, c_void_p),
    tiletune_context_destroy=(None, c_void_p),
    tiletune_context_set_shapes=(c_int, c_void_p, c_void_p),
    tiletune_context_output=(POINTER(_Tensor), c_void_p, c_int),
    tiletune_context_run=(c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    tiletune_context_truncate=(c_int, c_void_p, c_int64),
    tiletune_context_limit_time=(c_int, c_void_p, c_double),
)

# An array's address is the field after its object header, as NumPy's C ABI fixes it. Reading that
# takes a fifth of the time of array.ctypes.data, which would be most of a small model's call.
_DATA_OFFSET = object.__basicsize__
_pointer_at = c_void_p.from_address
_sample = np.empty(1)
if _pointer_at(id(_sample) + _DATA_OFFSET).value != _sample.ctypes.data:
    raise ImportError("tiletune does not know this NumPy's arrays; use CPython, and NumPy 1 or 2")

_MAX_LAYOUTS_KEPT = 1024


def version() -> str:
    return _text(_c.tiletune_version())


def _text(utf8: bytes) -> str:
    return utf8.decode(errors="replace")


def _last_error() -> Error:
    return (InputError if _c.tiletune_error_is_input() else JobError)(_text(_c.tiletune_error()))


def _checked(handle: int | None) -> int:
    if handle is None:
        raise _last_error()
    return handle


class LoadedModel:
    """The weights and the code, which several contexts may share."""

    def __init__(self, path: bytes, name: bytes | None, device: bytes | None) -> None:
        model = self.handle = _checked(_c.tiletune_model_open_on(path, name, device))
        owner(self, _c.tiletune_model_close, model)
        inputs, outputs = _c.tiletune_model_inputs(model), _c.tiletune_model_outputs(model)
        self.inputs = [_c.tiletune_model_input(model, i)[0].info() for i in range(inputs)]
        self.outputs = [_c.tiletune_model_output(model, i)[0].info() for i in range(outputs)]
        self.threads: int = _c.tiletune_model_threads(model)
        self.device = _text(_c.tiletune_model_device(model))


@dataclass
class _Layout:
    """The inputs' shapes as C takes them, and the outputs that a run of those needs."""

    extents: "list[ctypes.Array[c_int64]]"
    pointers: "ctypes.Array[c_void_p]"
    outputs: "list[tuple[Shape, np.dtype[Any]]]"


class Context:
    """An arena, a state and a pool of threads. One thread uses it at a time."""

    def __init__(self, model: LoadedModel, threads: int | None, time_limit: float | None) -> None:
        self._model, self._threads, self._time_limit = model, threads, time_limit
        self.inputs, self.outputs, self.device = model.inputs, model.outputs, model.device
        self._context = _checked(_c.tiletune_context_create(model.handle))
        owner(self, _c.tiletune_context_destroy, self._context)
        self._pool = self._start_pool(threads or model.threads)
        if time_limit is not None and _c.tiletune_context_limit_time(self._context, time_limit):
            raise _last_error()

        self._sources = (c_void_p * len(self.inputs))()
        self._results = (c_void_p * len(self.outputs))()
        self._output_shapes = [
            _c.tiletune_context_output(self._context, i)[0].live_shape()
            for i in range(len(self.outputs))
        ]
        given = {extent for port in self.inputs for extent in port.shape}
        # The outputs whose shapes may be known only after a run.
        self._computed = [
            i
            for i, port in enumerate(self.outputs)
            if any(not isinstance(extent, int) and extent not in given for extent in port.shape)
        ]
        # By the inputs' shapes.
        self._layouts: dict[tuple[Shape, ...], _Layout] = {}
        self._layout: _Layout | None = None

    def clone(self) -> "Context":
        return Context(self._model, self._threads, self._time_limit)

    def run(self, inputs: list[Array]) -> list[Array]:
        shapes = tuple([array.shape for array in inputs])
        layout = self._layouts.get(shapes) or self._add_layout(shapes)
        if layout is not self._layout:
            self._set_shapes(layout.pointers)
            self._layout = layout
        outputs = [np.empty(shape, dtype) for shape, dtype in layout.outputs]
        for i, array in enumerate(inputs):
            self._sources[i] = _pointer_at(id(array) + _DATA_OFFSET)
        for i, array in enumerate(outputs):
            self._results[i] = _pointer_at(id(array) + _DATA_OFFSET)

        if _c.tiletune_context_run(self._context, self._sources, self._results, self._pool):
            raise _last_error()
        for i in self._computed:
            shape = tuple(self._output_shapes[i][:])
            if shape != outputs[i].shape:
                outputs[i] = outputs[i].reshape(-1)[: prod(shape)].reshape(shape).copy()
        return outputs

    def truncate(self, length: int) -> None:
        if _c.tiletune_context_truncate(self._context, length):
            raise _last_error()

    def close(self) -> None:
        """All is released when the last reference goes."""

    def _start_pool(self, threads: int) -> int | None:
        if threads == 1:
            return None
        pool: int | None = _c.tiletune_pool_create(threads, None)
        if pool is None:
            raise JobError(f"cannot start {threads} threads; ask for fewer")
        owner(self, _c.tiletune_pool_destroy, pool)
        return pool

    def _set_shapes(self, pointers: "ctypes.Array[c_void_p]") -> None:
        self._layout = None
        if _c.tiletune_context_set_shapes(self._context, pointers):
            raise _last_error()

    def _add_layout(self, shapes: tuple[Shape, ...]) -> _Layout:
        extents = [(c_int64 * len(shape))(*shape) for shape in shapes]
        pointers = (c_void_p * len(shapes))(*map(addressof, extents))
        self._set_shapes(pointers)
        ports = zip(self._output_shapes, self.outputs, strict=True)
        outputs = [(tuple(shape[:]), port.dtype) for shape, port in ports]
        if len(self._layouts) == _MAX_LAYOUTS_KEPT:
            self._layouts.clear()
        return self._layouts.setdefault(shapes, _Layout(extents, pointers, outputs))
