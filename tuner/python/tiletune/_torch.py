"""From a PyTorch or TorchScript module to ONNX, by PyTorch's own exporters."""

import contextlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError


def is_module(source: object) -> bool:
    # PyTorch is optional, and slow to import. Whoever has a module has imported it.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module)


def export(
    module: Any,
    file: Path,
    example_inputs: Any = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> None:
    torch = sys.modules["torch"]
    if example_inputs is None:
        raise InputError("a PyTorch module needs example_inputs, as in example_inputs=(x,)")
    args, kwargs = _arguments(torch, example_inputs)
    is_script = isinstance(module, torch.jit.ScriptModule)
    names = list(input_names or _parameters(module, is_script)[: len(args)] + list(kwargs))
    axes = dict(dynamic_axes or {})
    if unknown := [name for name in axes if name not in [*names, *(output_names or ())]]:
        raise InputError(f"dynamic_axes names {unknown}, but the inputs are {names}")

    how: dict[str, Any] = {"dynamo": not is_script, "verbose": False}
    if is_script:
        how.update(input_names=names, dynamic_axes=axes)
    else:
        how.update(input_names=input_names, dynamic_axes=axes or None)
        if axes:
            how["input_names"] = names
    try:
        with _evaluating(module):
            torch.onnx.export(module, args, file, kwargs=kwargs, output_names=output_names, **how)
    except ImportError as error:
        raise InputError(f"PyTorch's exporter cannot start ({error}); install onnxscript") from error
    except Exception as error:
        raise InputError(f"PyTorch cannot export the module: {error}") from error


def _arguments(torch: Any, examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    def tensor(value: Any) -> Any:
        return torch.tensor(value) if isinstance(value, np.ndarray) else value

    if isinstance(examples, Mapping):
        return (), {name: tensor(value) for name, value in examples.items()}
    return tuple(map(tensor, examples if isinstance(examples, tuple | list) else [examples])), {}


def _parameters(module: Any, is_script: bool) -> list[str]:
    if is_script:
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    return list(inspect.signature(module.forward).parameters)


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """A package is for inference, so dropout is off and batch norm uses its running figures."""
    training = [part for part in module.modules() if getattr(part, "training", False)]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True
