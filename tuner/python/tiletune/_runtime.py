"""A model in this process, through the C API of tiletune_runtime.h."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, addressof, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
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

# The quickest way to an array's address. It takes only one that is contiguous and can be written.
_view = (ctypes.c_char * 0).from_buffer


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
        self._computed = [i for i, port in enumerate(self.outputs) if port.shape != port.max_shape]
        # The inputs' shapes as they were last set, and the outputs that runs of those need.
        self._shapes: list[Shape] | None = None
        self._room: list[tuple[Shape, np.dtype[Any]]] = []

    def clone(self) -> "Context":
        return Context(self._model, self._threads, self._time_limit)

    def run(self, inputs: list[Array]) -> list[Array]:
        shapes = [array.shape for array in inputs]
        if shapes != self._shapes:
            self._set_shapes(shapes)
        for i, array in enumerate(inputs):
            try:
                self._sources[i] = addressof(_view(array))
            except TypeError:
                self._sources[i] = array.ctypes.data
        outputs = [np.empty(shape, dtype) for shape, dtype in self._room]
        for i, array in enumerate(outputs):
            self._results[i] = addressof(_view(array))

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

    def _set_shapes(self, shapes: Sequence[Shape]) -> None:
        self._shapes = None
        extents = [(c_int64 * len(shape))(*shape) for shape in shapes]
        pointers = (c_void_p * len(shapes))(*map(addressof, extents))
        if _c.tiletune_context_set_shapes(self._context, pointers):
            raise _last_error()
        ports = zip(self._output_shapes, self.outputs, strict=True)
        self._room = [(tuple(shape[:]), port.dtype) for shape, port in ports]
        self._shapes = list(shapes)
