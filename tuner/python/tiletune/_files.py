"""Models and packages are files, which are temporary until the user saves them."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from ._errors import InputError
from ._words import encode


class File(os.PathLike[str]):
    """The user's own file. The path is absolute, so that a change of folder does not lose it."""

    def __init__(self, path: object, keyword: str) -> None:
        self.path = Path(os.fsdecode(encode(path, keyword))).absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    def is_same_as(self, other: object) -> bool:
        path = File(other, "file").path
        return os.path.exists(path) and os.path.exists(self.path) and path.samefile(self.path)

    def require(self) -> "File":
        if not os.path.exists(self.path):
            raise InputError(f"there is no file '{self.path}'; check the path")
        return self


class Scratch(File):
    """A file in a folder of its own, which goes when nothing refers to it any more."""

    def __init__(self, name: str) -> None:
        folder = Path(tempfile.mkdtemp(prefix="tiletune-")).absolute()
        self.path = folder / name
        weakref.finalize(self, _remove, folder, os.getpid())

    def __deepcopy__(self, _memo: object) -> "Scratch":
        return self

    def __reduce__(self) -> str:
        raise TypeError("a temporary file cannot be pickled; save it, and pass the path")


def _remove(folder: Path, owner: int) -> None:
    # A forked child leaves its parent's files.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
