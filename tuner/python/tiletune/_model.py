from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from . import _torch, options, results
from ._display import Page, Table
from ._errors import InputError
from ._files import File, Scratch
from ._job import run_job
from ._package import Package
from ._words import listed
from .options import FilePath

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model(os.PathLike[str]):
    """An ONNX model: a path, an onnx.ModelProto, or a PyTorch or TorchScript module.

        model = tiletune.Model(module, example_inputs=(x,), input_names=["image"])
        package = model.transpose("image", "nchw:nhwc").rename("image", "frame").compile()

    Each edit returns a new Model, and changes neither this one nor its file. A Model can be given
    wherever a path can.
    """

    def __init__(self, source: Any, **torch: Unpack[options.Torch]) -> None:
        self._source = self._file = _as_onnx(source, torch)
        self._edits: list[tuple[str, object]] = []

    def __fspath__(self) -> str:
        return os.fspath(self._file)

    def __repr__(self) -> str:
        edits = "".join(f", {name}" for name, _ in self._edits)
        return f"<Model {self._source.path.stem}{edits}>"

    def stats(self, **keywords: Unpack[options.Stats]) -> results.Stats:
        """Its tensors, operators, size and workloads, and what is not supported."""
        return results.Stats(run_job("stats", keywords.items(), model=self))

    @property
    def inputs(self) -> Table[results.Port]:
        return self.stats().inputs

    @property
    def outputs(self) -> Table[results.Port]:
        return self.stats().outputs

    def save(self, path: FilePath) -> None:
        """Writes it as ONNX. It replaces an earlier model there, but no other kind of file."""
        if self._edits and self._source.is_same_as(path):
            raise InputError(f"'{path}' is the model that is being edited; name another file")
        if not self._file.is_same_as(path):
            run_job("edit", model=self, output=path)

    def convert(self, **keywords: Unpack[options.Plan]) -> Model:
        """The model with its graph simplified, as it is before compiling."""
        file = Scratch(self._file.path.name)
        run_job("convert", keywords.items(), model=self, output=file)
        return Model(file)

    def compile(self, **keywords: Unpack[options.Compile]) -> Package:
        """As tiletune.compile."""
        if keywords.keys() & {"abi", "abis"}:
            raise InputError("abi= makes a library, and no package; use compile_library")
        file = keywords.pop("output", None) or Scratch(f"{self._file.path.stem}.ttpkg")
        compiled = results.Compiled(run_job("compile", keywords.items(), model=self, output=file))
        package = Package(file)
        package.compiled = compiled
        return package

    def compile_library(
        self, path: options.FilePath, /, **keywords: Unpack[options.Library]
    ) -> results.Compiled:
        """As tiletune.compile_library."""
        if not (keywords.get("abi") or keywords.get("abis")):
            raise InputError("a library needs its ABI; give one, as in abi='android-arm64'")
        if keywords.get("output"):
            raise InputError("the path is where a library goes; leave output= out")
        return results.Compiled(run_job("compile", keywords.items(), model=self, output=path))

    def profile(self, **keywords: Unpack[options.Compile]) -> results.Profile:
        """Compiles it, and times each layer on the same device. `output` is for the page."""
        shared = {*options.Reach.__annotations__, "db", "device", "output"}
        where = {key: value for key, value in keywords.items() if key in shared}
        keywords.pop("output", None)
        return self.compile(**keywords).profile(**cast(options.Profile, where))

    def view(self, **keywords: Unpack[options.Compile]) -> Page:
        """Compiles it, and draws its graph beside a list of layers. `output` is for the page."""
        page = keywords.pop("output", None)
        package = self.compile(**keywords)
        return package.profile(static=True, db=keywords.get("db"), output=page).page

    def fix_dims(self, dims: Mapping[str, int]) -> Model:
        """Gives symbolic dimensions their values, as in {"batch": 1}."""
        return self._edited("dims", dims)

    def rename(self, name: str, new: str) -> Model:
        """Renames an input or an output."""
        return self._edited("rename", [name, new])

    def erase(self, name: str) -> Model:
        """Removes an output, or an input that nothing reads."""
        return self._edited("erase", [name])

    def describe(self, name: str, text: str) -> Model:
        """Describes an input or an output. The text goes into the package."""
        return self._edited("describe", [name, text])

    def describe_model(self, text: str) -> Model:
        """Describes the whole model."""
        return self._edited("describe_model", [text])

    def transpose(self, name: str, order: str | Sequence[int]) -> Model:
        """Reorders the axes of an input or an output, as in (0, 2, 3, 1) or "nchw:nhwc"."""
        return self._edited("transpose", [name, ",".join(map(str, listed(order)))])

    def split(self, name: str, *words: str, **settings: object) -> Model:
        """Makes several inputs or outputs of one, as in axis=1, parts=3 or sizes=(4, 80)."""
        return self._edited("split", [name, _spell_settings(words, settings)])

    def camera(self, name: str, format: str, **settings: object) -> Model:
        """Makes an input take camera frames, as in camera("image", "nv12", range="full").

        The format is nv12, nv21 or grey. The settings are stride, range, order, divisor, mean, std
        and layout.
        """
        return self._edited("camera", [name, _spell_settings([format], settings)])

    def crop(self, name: str, *words: str, **settings: object) -> Model:
        """Makes an input take a region of a larger image, as in crop("image", max="1920x1080").

        The other settings are filter, pad and layout.
        """
        return self._edited("crop", [name, _spell_settings(words, settings)])

    def remove(self, what: str) -> Model:
        """Removes each quantize, dequantize, cast or transpose at the edges, or a node by name."""
        return self._edited("remove", [what])

    def _edited(self, edit: str, arguments: object) -> Model:
        # All are applied to the source again, since a camera and a crop become one step.
        edited = copy.copy(self)
        edited._edits = [*self._edits, (edit, arguments)]
        edited._file = Scratch(self._source.path.name)
        run_job("edit", edited._edits, model=self._source, output=edited._file)
        return edited


def compile(model: Any, **keywords: Unpack[options.CompileAny]) -> Package:
    """Compiles a model for a device, with the best kernels that the log has.

        package = tiletune.compile("model.onnx", dims={"batch": 1, "seq": (1, 512)}, tune="30s")
        package = tiletune.compile(module, example_inputs=(x,), input_names=["x"])

    `model` is a path, a Model, an onnx.ModelProto, or a PyTorch or TorchScript module. `tune`
    first tunes for up to that long, and then checks the package on the device. `agent`, `device`
    and `threads` choose the device, which by default is one core of this machine.
    """
    torch, rest = _split_off_torch(keywords)
    return Model(model, **torch).compile(**rest)


def compile_library(
    model: Any, path: options.FilePath, /, **keywords: Unpack[options.LibraryAny]
) -> results.Compiled:
    """Compiles a model to an Android archive, or a C library in a folder, that needs no runtime.

        tiletune.compile_library("model.onnx", "model.aar", abi="android-arm64", agent="adb://")

    `model` and the other keywords are as for compile.
    """
    torch, rest = _split_off_torch(keywords)
    return Model(model, **torch).compile_library(path, **rest)


def _split_off_torch(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    rest = dict(keywords)
    return {key: rest.pop(key) for key in options.Torch.__annotations__ if key in rest}, rest


def _as_onnx(source: Any, torch: options.Torch) -> File:
    if unknown := torch.keys() - options.Torch.__annotations__:
        known = ", ".join(options.Torch.__annotations__)
        raise InputError(f"there is no keyword '{min(unknown)}'; use one of {known}")
    if _torch.is_exportable(source):
        file = Scratch(f"{getattr(source, 'original_name', type(source).__name__)}.onnx")
        _torch.export(source, file.path, torch)
        return file
    if not isinstance(source, str | os.PathLike) and type(source).__name__ != "ModelProto":
        raise InputError(
            f"a model cannot be of type {type(source).__name__}; "
            "give a path, an onnx.ModelProto, or a PyTorch or TorchScript module"
        )
    if given := [key for key, value in torch.items() if value is not None]:
        raise InputError(f"{given[0]} is only for a PyTorch module; leave it out")
    if isinstance(source, Model):
        return source._file
    if isinstance(source, str | os.PathLike):
        return source if isinstance(source, File) else File(source, "model").require()
    try:
        serialised = source.SerializeToString()
    except Exception as error:
        raise InputError(
            f"cannot write the model ({error}); save it with external data, and give the path"
        ) from error
    file = Scratch("model.onnx")
    file.path.write_bytes(serialised)
    return file


def _spell_settings(words: Sequence[str], settings: Mapping[str, object]) -> str:
    pairs = (f"{key}={'/'.join(map(str, listed(value)))}" for key, value in settings.items())
    return ",".join([*map(str, words), *pairs])
