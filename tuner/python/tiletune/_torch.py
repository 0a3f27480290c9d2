"""From a PyTorch or TorchScript module to ONNX, by PyTorch's own exporters."""

import contextlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import options
from ._errors import InputError


def is_exportable(source: object) -> bool:
    # PyTorch is optional, and slow to import. Whoever has a module has imported it.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module | torch.export.ExportedProgram)


def export(source: Any, file: Path, keywords: options.Torch) -> None:
    try:
        if isinstance(source, sys.modules["torch"].nn.Module):
            with _evaluating(source):
                _Exporter(source, keywords).write(file)
        else:
            _export_program(source, file, keywords)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"PyTorch's exporter cannot start ({error}); install onnxscript"
        ) from error
    except Exception as error:
        reason = re.sub(r"\x1b\[\d+m", "", str(error.__cause__ or error))
        hint = "; set use_cache=False in its config" if "DynamicCache" in reason else ""
        raise InputError(f"PyTorch cannot export the module: {reason}{hint}") from error


def _export_program(program: Any, file: Path, keywords: options.Torch) -> None:
    if keywords.get("example_inputs") is not None or keywords.get("dynamic_axes"):
        raise InputError("an ExportedProgram has its own example inputs and axes; leave them out")
    names = {key: _names(keywords, key) for key in ("input_names", "output_names")}
    sys.modules["torch"].onnx.export(program, (), str(file), dynamo=True, verbose=False, **names)


class _Exporter:
    def __init__(self, module: Any, keywords: options.Torch) -> None:
        self._torch = torch = sys.modules["torch"]
        self._module, self._keywords = module, keywords
        self._is_script = isinstance(module, getattr(torch.jit, "ScriptModule", ()))
        examples = keywords.get("example_inputs")
        if examples is None:
            raise InputError("a PyTorch module needs example_inputs, as in example_inputs=(x,)")

        by_keyword = isinstance(examples, Mapping)
        values = examples if by_keyword or isinstance(examples, tuple | list) else [examples]
        given = dict(values if by_keyword else zip(self._positions(), values, strict=False))
        # Given one tensor twice, the exporter would take two inputs for one.
        given = {name: torch.utils._pytree.tree_map(self._copy, x) for name, x in given.items()}
        # The model's inputs are in the order of forward's parameters, and the names in the user's.
        ordered = {name: given[name] for name in [*self._parameters(), *given] if name in given}
        self._args, self._kwargs = ((), ordered) if by_keyword else (tuple(ordered.values()), {})
        inputs = self._leaves(given)
        names = _names(keywords, "input_names") or []
        if len(names) > len(inputs):
            raise InputError(f"input_names has {len(names)} names, but the inputs are {[*inputs]}")
        renamed = dict(zip(inputs, names, strict=False))
        self._inputs = {renamed.get(name, name): x for name, x in self._leaves(ordered).items()}
        if len(self._inputs) != len(inputs):
            raise InputError("two inputs would have one name; give each its own in input_names")

    def write(self, file: Path) -> None:
        outputs = _names(self._keywords, "output_names") or self._output_keys()
        axes = self._axes([*self._inputs, *(outputs or ())])
        how: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes}
        if not self._is_script:
            how = {"dynamo": True, "dynamic_shapes": self._dynamic_shapes(axes) if axes else None}
        how.update(input_names=list(self._inputs), output_names=outputs, verbose=False)
        # The exporter takes a dict at the end for keyword arguments.
        args = (*self._args, {}) if self._args and isinstance(self._args[-1], dict) else self._args
        self._torch.onnx.export(self._module, args, str(file), kwargs=self._kwargs, **how)

    def _parameters(self) -> list[str]:
        if self._is_script:
            return [argument.name for argument in self._module.forward.schema.arguments[1:]]
        parameters = inspect.signature(self._module.forward).parameters.values()
        return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    def _positions(self) -> Iterator[str]:
        yield from self._parameters()
        yield from (f"input_{i}" for i in range(sys.maxsize))

    def _copy(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._torch.tensor(value)
        return value.detach().clone() if isinstance(value, self._torch.Tensor) else value

    def _leaves(self, trees: Mapping[str, Any]) -> dict[str, Any]:
        """The tensors, named as in batch_ids for batch["ids"]. TorchScript takes numbers too."""
        pytree, leaves = self._torch.utils._pytree, {}
        for name, tree in trees.items():
            for path, leaf in pytree.tree_flatten_with_path(tree)[0]:
                if isinstance(leaf, self._torch.Tensor) or (self._is_script and leaf is not None):
                    leaves["_".join([name, *re.findall(r"\w+", pytree.keystr(path))])] = leaf
        return leaves

    def _output_keys(self) -> list[str] | None:
        """For a module that returns a dict. The exporter would name outputs after their nodes."""
        with self._torch.no_grad():
            args, kwargs = self._torch.utils._pytree.tree_map(
                self._copy, (self._args, self._kwargs)
            )
            result = self._module(*args, **kwargs)
        if not isinstance(result, Mapping):
            return None
        keys = self._leaves({str(key): value for key, value in result.items()})
        return [f"{key}_out" if key in self._inputs else key for key in keys]

    def _axes(self, tensors: Sequence[str]) -> dict[str, dict[int, str]]:
        axes = self._keywords.get("dynamic_axes") or {}
        if not isinstance(axes, Mapping) or not all(isinstance(x, Mapping) for x in axes.values()):
            raise InputError('dynamic_axes must name each axis, as in {"x": {0: "batch"}}')
        if unknown := [name for name in axes if name not in tensors]:
            raise InputError(f"dynamic_axes names {unknown}, but the inputs are {[*self._inputs]}")
        return {name: dict(each) for name, each in axes.items()}

    def _dynamic_shapes(self, axes: Mapping[str, dict[int, str]]) -> Any:
        shapes = self._torch.export.ShapesCollection()
        for name in axes.keys() & self._inputs:
            shapes[self._inputs[name]] = axes[name]
        return shapes.dynamic_shapes(self._module, self._args, self._kwargs)


def _names(keywords: Mapping[str, Any], keyword: str) -> list[str] | None:
    names = keywords.get(keyword)
    names = [names] if isinstance(names, str) else names
    if names is None or (isinstance(names, Sequence) and all(isinstance(x, str) for x in names)):
        return list(names) if names else None
    raise InputError(f"{keyword} must be a list of names")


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
