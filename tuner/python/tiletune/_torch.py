"""From a PyTorch or TorchScript module to ONNX, by PyTorch's own exporters."""

import contextlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError

Axes = Mapping[str, Mapping[int, str]]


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
    dynamic_axes: Axes | None = None,
) -> None:
    torch = sys.modules["torch"]
    if example_inputs is None:
        raise InputError("a PyTorch module needs example_inputs, as in example_inputs=(x,)")
    is_script = isinstance(module, getattr(torch.jit, "ScriptModule", ()))
    arguments = _arguments(torch, _parameters(module, is_script), example_inputs)
    names = list(input_names or arguments)
    axes = dict(dynamic_axes or {})
    if unknown := [name for name in axes if name not in [*names, *(output_names or ())]]:
        raise InputError(f"dynamic_axes names {unknown}, but the inputs are {names}")

    count = len(arguments) - len(example_inputs if isinstance(example_inputs, Mapping) else ())
    args, kwargs = tuple(arguments.values())[:count], dict(list(arguments.items())[count:])
    how: dict[str, Any] = {"input_names": input_names, "output_names": output_names}
    if is_script:
        how.update(dynamo=False, input_names=names, dynamic_axes=axes)
    else:
        shapes = _dynamic_shapes(torch, arguments, input_names, axes) if axes else None
        how.update(dynamo=True, dynamic_shapes=shapes)
    try:
        with _evaluating(module):
            torch.onnx.export(module, args, str(file), kwargs=kwargs, verbose=False, **how)
    except ImportError as error:
        raise InputError(
            f"PyTorch's exporter cannot start ({error}); install onnxscript"
        ) from error
    except Exception as error:
        raise InputError(f"PyTorch cannot export the module: {error}") from error


def _parameters(module: Any, is_script: bool) -> list[str]:
    if is_script:
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    return list(inspect.signature(module.forward).parameters)


def _arguments(torch: Any, parameters: list[str], examples: Any) -> dict[str, Any]:
    """By name, in the order of forward's parameters, which is the order of the model's inputs."""
    if isinstance(examples, Mapping):
        named = {name: examples[name] for name in [*parameters, *examples] if name in examples}
    else:
        values = examples if isinstance(examples, tuple | list) else [examples]
        names = [*parameters, *(f"input_{i}" for i in range(len(parameters), len(values)))]
        named = dict(zip(names, values, strict=False))
    return {
        name: torch.tensor(value) if isinstance(value, np.ndarray) else value
        for name, value in named.items()
    }


def _dynamic_shapes(
    torch: Any, arguments: dict[str, Any], input_names: Sequence[str] | None, axes: Axes
) -> tuple[Any, ...]:
    """The axes as torch.export takes them: in the arguments' own structure."""
    given = iter(input_names or ())

    def axes_of(value: Any, default: str) -> Any:
        if isinstance(value, tuple | list):
            return type(value)(axes_of(item, "") for item in value)
        if isinstance(value, dict):
            return {key: axes_of(item, "") for key, item in value.items()}
        is_input = isinstance(value, torch.Tensor)
        return dict(axes.get(next(given, default), {})) or None if is_input else None

    return tuple(axes_of(value, name) for name, value in arguments.items())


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
