from __future__ import annotations

import numbers
import os
import threading
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy import ndarray

from ._errors import InputError
from ._remote import RemoteContext
from ._runtime import Context, LoadedModel
from ._tensors import Array, TensorInfo, conform
from ._words import encode
from .options import Agents, FilePath, Reach

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_MAX_THREADS = 1024


class Session:
    """A compiled model that is ready to run.

        session = tiletune.Session("model.ttpkg")
        y = session.run({"x": x})["y"]

    `package` is a Package or a path. `name` picks one of several models in it. `device` is "cpu",
    "vulkan" or "vulkan:N"; by default, the best build that can run. `threads` is by default what
    the model was compiled for. With `agent`, as in "adb://", the model runs on that device.
    `time_limit` is the seconds after which a model's Loop is stopped; an agent has its own limit.

    Threads that share a session take turns. To run at the same time, give each a clone().
    """

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    device: str
    """What the build that was loaded is for."""
    _context: Context | RemoteContext | None
    _turn: threading.Lock

    def __init__(
        self,
        package: FilePath,
        *,
        name: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        time_limit: float | None = None,
        **reach: Unpack[Reach],
    ) -> None:
        if unknown := reach.keys() - Reach.__annotations__:
            raise InputError(f"there is no keyword '{min(unknown)}'; see help(tiletune.Session)")
        if any(reach.get(key) not in (None, False, [], ()) for key in Agents.__annotations__):
            if time_limit is not None:
                raise InputError("time_limit does not go with an agent, which has its own limit")
            keywords = dict(reach, package=package, name=name, device=device, threads=threads)
            self._adopt(RemoteContext(keywords))
            return
        if threads is not None:
            threads = _whole_number("threads", threads, 1, _MAX_THREADS)
        if not isinstance(time_limit, numbers.Real | None):
            raise InputError(f"cannot use time_limit={time_limit!r}; give a number of seconds")
        model = LoadedModel(
            encode(package, "package"),
            None if name is None else encode(name, "name"),
            None if device is None else encode(device, "device"),
        )
        self._adopt(Context(model, threads, time_limit))

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Takes each input by name, and returns each output by name as a new NumPy array.

        An input is an array, anything with DLPack (such as a PyTorch tensor on the CPU), or a
        list. It is read in place if it is contiguous and of the model's type. The GIL is released
        while the model runs. A call that fails leaves the state as it was.
        """
        arrays = []
        try:
            for name, dtype, rank, port in self._ports:
                array = inputs[name]
                is_ready = (
                    type(array) is ndarray
                    and array.dtype is dtype
                    and array.ndim == rank
                    and (flags := array.flags).c_contiguous
                    and flags.aligned
                )
                arrays.append(array if is_ready else conform(array, port))
            if len(inputs) != self._input_count:
                raise KeyError
        except (LookupError, TypeError):
            raise self._wrong_names(inputs) from None
        with self._turn:
            return dict(zip(self._output_names, self._open().run(arrays)))  # noqa: B905

    def reset(self, keep: int = 0) -> None:
        """Empties the model's state, or with `keep` cuts a cache back to so many positions."""
        with self._turn:
            self._open().truncate(_whole_number("keep", keep, 0, 2**63 - 1))

    def clone(self) -> Session:
        """Another session of the model, with an empty state. On this machine they share weights."""
        other = Session.__new__(Session)
        other._adopt(self._open().clone())
        return other

    def close(self) -> None:
        """Frees its memory, and ends any agent that it has started. `with` does this too."""
        with self._turn:
            if self._context is not None:
                self._context.close()
            self._context = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs = ", ".join(port.name for port in self.inputs)
        return f"<Session ({inputs}) -> ({', '.join(self._output_names)}) on {self.device}>"

    def __reduce__(self) -> str:
        raise TypeError("a Session cannot be copied or pickled; use clone(), or open it again")

    def _adopt(self, context: Context | RemoteContext) -> None:
        self._context = context
        self._turn = threading.Lock()
        _sessions.add(self)
        self.inputs, self.outputs = list(context.inputs), list(context.outputs)
        self.device = context.device
        self._ports = [(port.name, port.dtype, len(port.shape), port) for port in self.inputs]
        self._input_count = len({port.name for port in self.inputs})
        self._output_names = [port.name for port in self.outputs]

    def _open(self) -> Context | RemoteContext:
        if self._context is None:
            raise InputError("the session is closed; open another")
        return self._context

    def _wrong_names(self, inputs: object) -> InputError:
        names = [name for name, *_ in self._ports]
        if not isinstance(inputs, Mapping):
            return InputError(f"give the inputs as a dict, with the keys {names}")
        problems = [f"the input {name!r} is missing" for name in names if name not in inputs]
        problems += [f"there is no input {name!r}" for name in inputs if name not in names]
        return InputError(f"{', and '.join(problems)}; the model takes {names}")


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _free_turns() -> None:
    """A thread that had its turn at a fork is not in the child."""
    for session in _sessions:
        session._turn = threading.Lock()


os.register_at_fork(after_in_child=_free_turns)


def _whole_number(keyword: str, value: object, least: int, most: int) -> int:
    if isinstance(value, numbers.Integral) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"cannot use {keyword}={value!r}; give a whole number from {least} to {most}")
