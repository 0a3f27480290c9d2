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
        # PyTorch may hold a negation as a flag, which DLPack would lose.
        value = value.resolve_neg() if hasattr(value, "resolve_neg") else value
        array = np.from_dlpack(value) if has_dlpack else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot read '{name}' as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"'{name}' is not an array of real numbers; give a NumPy array")
    return array


def as_type(value: Any, name: str, dtype: "np.dtype[Any]") -> Array:
    """An aligned, row-major array of that type. It is a copy only if it must be."""
    array, is_typed = as_array(value, name), hasattr(value, "dtype")
    if not _fits(array, dtype, is_typed):
        fix = f"convert it with astype(np.{dtype})" if is_typed else "give values that fit"
        raise InputError(f"'{name}' is {array.dtype}, but must be {dtype}; {fix}")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def conform(value: Any, port: TensorInfo) -> Array:
    array = as_type(value, port.name, port.dtype)
    if array.ndim != len(port.shape):
        raise InputError(
            f"'{port.name}' has the shape {list(array.shape)}, but must have {list(port.shape)}"
        )
    return array


def _fits(array: Array, dtype: "np.dtype[Any]", is_typed: bool) -> bool:
    """An array is converted only if no value can change. Python's floats may be rounded."""
    kind, wanted = array.dtype.kind, dtype.kind
    if is_typed:
        # NumPy calls int64 to float64 safe.
        return bool(np.can_cast(array.dtype, dtype)) and (kind == "f") == (wanted == "f")
    if array.size == 0 or wanted == "f":
        return True
    return kind != "f" and bool((array.astype(dtype) == array).all())
