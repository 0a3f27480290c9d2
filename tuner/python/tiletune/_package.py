from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import options, results
from ._display import Page, Record, Table, format_seconds, table_of
from ._errors import InputError
from ._files import File, Scratch
from ._job import failed, run_job
from ._tensors import as_array, as_type
from .options import FilePath

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Package(os.PathLike[str]):
    """Compiled models: a .ttpkg file. Session runs it, and so does the C runtime.

    Package(path) opens one. One that tiletune makes is temporary until it is saved.
    """

    compiled: results.Compiled | None = None
    """What compile() reported, if it made this package."""

    def __init__(self, path: FilePath) -> None:
        file = path._file if isinstance(path, Package) else path
        self._file: File = file if isinstance(file, File) else File(file, "package")
        self.models = table_of(results.PackagedModel, run_job("info", package=self)["models"])
        """Each model's tensors, dimensions, descriptions and targets."""

    def __fspath__(self) -> str:
        return os.fspath(self._file)

    def save(self, path: FilePath) -> None:
        """Writes it to a file. It replaces an earlier package there, but no other kind of file."""
        if not self._file.is_same_as(path):
            run_job("link", file=self, output=path)

    def link(self, *others: FilePath) -> Package:
        """A package of this one's builds and the others'."""
        return link(self, *others)

    def descriptions(self) -> dict[str, Any]:
        """Its names and descriptions, to edit and give to describe()."""
        return dict(run_job("describe", package=self))

    def describe(self, descriptions: Mapping[str, Any]) -> Package:
        """A copy with the names and descriptions of an edited descriptions()."""
        document, package = Scratch("descriptions.json"), Scratch(self._file.path.name)
        try:
            document.path.write_text(json.dumps(descriptions), encoding="utf-8")
        except (TypeError, ValueError) as error:
            raise InputError(f"the descriptions must be plain dicts and text: {error}") from None
        run_job("describe", [("from", document)], package=self, output=package)
        return Package(package)

    def run(
        self, inputs: Mapping[str, Any] | None = None, **keywords: Unpack[options.Run]
    ) -> results.Timing:
        """Times it on a device. With `check`, a Model or its path, it also compares the outputs.

        An input is an array or a .npy file; one that is left out gets seeded values. To get the
        outputs as arrays, use a Session.
        """
        files = self._as_files(inputs, keywords.get("name"))
        answer = run_job("run", keywords.items(), package=self, input=files)
        if answer["outcome"] != "ok":
            raise failed(f"{answer['outcome']}: {answer['detail']}", answer)
        return results.Timing(answer)

    def profile(
        self, inputs: Mapping[str, Any] | None = None, **keywords: Unpack[options.Profile]
    ) -> results.Profile:
        """Times each layer on a device. With `static=True` it runs nothing, and estimates."""
        files = self._as_files(inputs, keywords.get("name"))
        page = keywords.pop("output", None) or Scratch("profile.html")
        answer = run_job("profile", keywords.items(), package=self, input=files, output=page)
        if isinstance(page, Scratch):
            answer["file"] = None
        profile = results.Profile(answer)
        profile.page = Page(page)
        return profile

    def view(self, name: str | None = None) -> Page:
        """A drawing of its graph, beside a list of the layers. Nothing is run."""
        return self.profile(name=name, static=True).page

    def __repr__(self) -> str:
        builds = "; ".join(f"{row.model} for {row.device}" for row in self._builds())
        check = self.compiled.get("check") if self.compiled else None
        return f"<Package: {builds}{f', {format_seconds(check.seconds)}' if check else ''}>"

    def _repr_html_(self) -> str:
        return self._builds()._repr_html_()

    def _as_files(self, inputs: Mapping[str, Any] | None, model: str | None) -> dict[str, FilePath]:
        if not isinstance(inputs, Mapping | None):
            raise InputError("give the inputs as a dict of arrays, by name")
        types = {x.name: x.type for m in self.models if model in (None, m.name) for x in m.inputs}
        return {name: _as_file(name, x, types.get(name)) for name, x in (inputs or {}).items()}

    def _builds(self) -> Table[_Build]:
        rows = ({"model": m.name, **target} for m in self.models for target in m.targets)
        return table_of(_Build, rows)


class _Build(Record):
    _columns = ("model", "device", "steps", "products", "tuned", "weight_bytes", "arena_bytes")
    model: str
    device: str


def link(*packages: FilePath) -> Package:
    """Joins packages of several models, or of one model for several devices."""
    linked = Scratch("linked.ttpkg")
    run_job("link", file=packages, output=linked)
    return Package(linked)


def _as_file(name: str, value: Any, dtype: str | None) -> FilePath:
    if isinstance(value, str | os.PathLike):
        return value
    file = Scratch("input.npy")
    np.save(
        file.path, as_array(value, name) if dtype is None else as_type(value, name, np.dtype(dtype))
    )
    return file
