"""A kernel of the user's own, from Python's values in place of a .toml file."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import options, results
from ._errors import InputError
from ._files import File, Scratch
from ._kernels import tune
from ._tabulate import tabulate
from ._words import listed
from .options import FilePath

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Kernel(Scratch):
    """A C function or a compute shader, with its knobs and its data.

    It stands for a .toml file, and can be given to tune, best, export and report. The keywords are
    that file's keys, and `tiletune.options.Definition` explains where they differ.
    """

    def __init__(self, source: FilePath, **definition: Unpack[options.Definition]) -> None:
        super().__init__("kernel.toml")
        fields: dict[str, Any] = {k: v for k, v in definition.items() if v is not None}
        if unknown := fields.keys() - options.Definition.__annotations__:
            raise TypeError(f"Kernel() got an unexpected keyword argument {min(unknown)!r}")
        fields["source"] = File(source, "source").require()
        fields["include"] = [File(path, "include") for path in listed(fields.get("include", []))]
        _tabulate_functions(fields)
        self._save_arrays(fields)
        lines = [f"{_toml(key)} = {_toml(value)}\n" for key, value in fields.items()]
        self.path.write_text("".join(lines), encoding="utf-8")

    def _save_arrays(self, fields: dict[str, Any]) -> None:
        for key in ("inputs", "outputs", "scratch", "expected"):
            given = fields.get(key, {})
            if not isinstance(given, Mapping) and not (key == "expected" and callable(given)):
                raise InputError(f"give {key}= as a dict, by name")
        inputs = fields.get("inputs", {})
        expected = fields.pop("expected", {})
        outputs = {name: _buffer(like) for name, like in fields.get("outputs", {}).items()}
        if callable(expected):
            expected = _call(expected, inputs, list(outputs))
        for name, array in expected.items():
            outputs[name] = outputs.get(name, {}) | {"file": self._save(array)}
        fields["outputs"] = outputs
        fields["scratch"] = {name: _buffer(x) for name, x in fields.get("scratch", {}).items()}
        fields["inputs"] = {
            name: _buffer(x) if isinstance(x, Mapping) else self._save(x)
            for name, x in inputs.items()
        }

    def _save(self, array: Any) -> str:
        if isinstance(array, str | os.PathLike):
            return os.fspath(File(array, "file").require())
        name = f"{len(os.listdir(self.path.parent))}.npy"
        np.save(self.path.with_name(name), np.asarray(array))
        return name


def tune_kernel(source: FilePath, **keywords: Unpack[options.TuneKernel]) -> results.Tuned:
    """Searches for the fastest correct config of a C function or a compute shader.

        best = tiletune.tune_kernel("blur.c", entry="blur", knobs={"STEP": [1, 4, 16]},
                                    inputs={"x": x}, expected={"y": y})
        best.config, best.failures

    It takes the keywords of `Kernel` and of `tune`. `source` may instead be a Kernel or a .toml
    file. With agents of several kinds it gives the first one's result, and `tune` gives them all.
    """
    rest: dict[str, Any] = dict(keywords)
    definition = {key: rest.pop(key) for key in options.Definition.__annotations__ if key in rest}
    if os.fspath(source).lower().endswith(".toml"):
        if given := [key for key, value in definition.items() if value is not None]:
            raise InputError(f"{given[0]}= belongs in the Kernel or its .toml file; move it there")
        return tune(source, **rest)[0]
    kernel = Kernel(source, **definition)
    try:
        return tune(kernel, **rest)[0]
    except InputError as error:
        # The line of a file that the user has never seen is of no use.
        raise InputError(
            re.sub(rf"{re.escape(str(kernel.path))}(:\d+)?: ", "", str(error))
        ) from None


def _call(reference: Callable[..., Any], inputs: Mapping[str, Any], outputs: list[str]) -> Any:
    if any(isinstance(x, Mapping | str | os.PathLike) for x in inputs.values()):
        raise InputError("with a function as expected=, give every input as an array")
    answer = reference(*(np.array(x) for x in inputs.values()))
    if isinstance(answer, Mapping):
        return answer
    arrays = answer if isinstance(answer, tuple) else (answer,)
    names = outputs or [f"out{i}" if i else "out" for i in range(len(arrays))]
    if len(names) != len(arrays):
        raise InputError(f"expected= gave {len(arrays)} arrays, but outputs= has {len(names)}")
    return dict(zip(names, arrays, strict=True))


def _buffer(like: Any) -> dict[str, Any]:
    if isinstance(like, str | os.PathLike):
        like = {"file": like}
    if isinstance(like, Mapping):
        return {key: File(x, key).require() if key == "file" else x for key, x in like.items()}
    if isinstance(like, (int, tuple, list)):
        return {"shape": [like] if isinstance(like, int) else like}
    array = np.asarray(like)
    return {"shape": array.shape or [1], "dtype": array.dtype}


def _tabulate_functions(fields: dict[str, Any]) -> None:
    knobs = fields.get("knobs", {})
    defines = fields.get("defines", {})
    rules = fields.get("constraints", [])
    fields["constraints"] = [
        tabulate(lambda k, rule=rule: [bool(rule(k))], knobs, defines)[0]  # type: ignore[misc]
        if callable(rule)
        else rule
        for rule in ([rules] if callable(rules) or isinstance(rules, str) else rules)
    ]
    if callable(workgroups := fields.get("workgroups")):
        fields["workgroups"] = tabulate(lambda k: np.atleast_1d(workgroups(k)), knobs, defines)


def _toml(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (np.dtype, type)):
        value = np.dtype(value).name
    if isinstance(value, range) and value and value.step > 0:
        value = {"range": [value[0], value[-1]], "step": value.step}
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(k))} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple, range)):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, (str, int)):
        return json.dumps(value, ensure_ascii=False)
    raise InputError(f"a kernel cannot have {value!r}; use numbers, strings, lists and dicts")
