from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """The base of tiletune's exceptions. The message says what to do."""

    __module__ = "tiletune"


class InputError(Error, ValueError):
    """A mistake in the arguments or in a file. The command would exit with status 2."""

    __module__ = "tiletune"


class JobError(Error, RuntimeError):
    """A sound request that could not be carried out. The command would exit with status 1."""

    __module__ = "tiletune"
    result: Mapping[str, Any] | None = None
    """Where only a part of the job failed, what the command would print with --json."""


class TiletuneWarning(UserWarning):
    """What the command would print as a warning."""

    __module__ = "tiletune"
