"""A model's inputs and outputs, and how the caller's values become arrays for them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ._errors import InputError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output."""

    name: str
    shape: tuple[int | str | None, ...]
    """Each extent is a number, a dimension's name, or None if the model computes it."""
    dtype: "np.dtype[Any]"
    max_shape: Shape
    description: str


def as_array(value: Any, name: str) -> Array:
    """Without a copy, for an array or anything with DLPack."""
    has_dlpack = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    try:
        array = np.from_dlpack(value) if has_dlpack else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot read '{name}' as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"'{name}' is not an array of real numbers; give a NumPy array")
    return array


def conform(value: Any, port: TensorInfo) -> Array:
    """An aligned, row-major array of the port's type and rank. It is a copy only if it must be."""
    array = as_array(value, port.name)
    if not _fits(array, port, is_typed=hasattr(value, "dtype")):
        raise InputError(
            f"'{port.name}' is {array.dtype}, but must be {port.dtype}; "
            f"convert it, as with astype(np.{port.dtype})"
        )
    if array.ndim != len(port.shape):
        raise InputError(
            f"'{port.name}' has the shape {list(array.shape)}, but must have {list(port.shape)}"
        )
    return np.require(array, port.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _fits(array: Array, port: TensorInfo, is_typed: bool) -> bool:
    """An array is converted only if no value can change. Python's floats may be rounded."""
    kind, wanted = array.dtype.kind, port.dtype.kind
    if is_typed:
        # NumPy calls int64 to float64 safe.
        return bool(np.can_cast(array.dtype, port.dtype)) and (kind == "f") == (wanted == "f")
    if array.size == 0 or wanted == "f":
        return True
    return kind != "f" and bool((array.astype(port.dtype) == array).all())
