"""Runs the jobs of the C++ library, in this process. tuner/python/c_api.cc is the other side."""

import atexit
import ctypes
import functools
import importlib
import json
import os
import sys
import warnings
import weakref
from collections.abc import Iterable, Mapping
from ctypes import c_bool, c_char_p, c_size_t, c_void_p
from typing import Any

from ._errors import InputError, JobError, TiletuneWarning
from ._native import PREFIX, bind, owner
from ._progress import Progress
from ._words import encode, spell

Keywords = Iterable[tuple[str, object]]

_running: "weakref.WeakSet[Job]" = weakref.WeakSet()
_inherited: "list[Job]" = []
os.register_at_fork(after_in_child=lambda: _inherited.extend(_running))


@functools.cache
def _library() -> ctypes.CDLL:
    path = PREFIX / "lib" / "libtiletune_jobs.so"
    if not path.exists():
        raise JobError(
            "this is tiletune-runtime, which only runs packages on this machine; "
            "to tune, compile or use an agent, install tiletune in its place"
        )
    # gRPC's own resolver knows nothing of mDNS names such as raspberrypi.local.
    os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
    # The runtime's wheel has no such module.
    importlib.import_module("_tiletune_programs").offer_clang()
    return bind(
        path,
        tiletune_job_start=(c_void_p, c_char_p, c_char_p, c_void_p),
        tiletune_job_next=(c_char_p, c_void_p, c_void_p, c_void_p),
        tiletune_job_send=(c_bool, c_void_p, c_char_p, c_char_p, c_size_t),
        tiletune_job_stop=(None, c_void_p),
        tiletune_job_free=(None, c_void_p),
    )


class Job:
    def __init__(self, name: str, keywords: Keywords) -> None:
        # gRPC's threads would be missing here, and it would wait for them for ever.
        if _inherited:
            raise JobError(
                "this process was forked while a job or an agent's session was open; "
                "close that first, or use multiprocessing's spawn method"
            )
        words: list[bytes | None] = []
        for keyword, value in keywords:
            words += [encode(keyword, "a keyword"), *spell(keyword, value), None]
        tools = os.fsencode((PREFIX / "bin").resolve())
        self._handle = _library().tiletune_job_start(
            tools, name.encode(), (c_char_p * (len(words) + 1))(*words)
        )
        if self._handle is None:
            raise JobError("cannot start a thread; close some sessions, or raise ulimit -u")
        self._process = os.getpid()
        owner(self, _library().tiletune_job_free, self._handle)
        _running.add(self)

    def send(self, request: Mapping[str, object], payload: bytes = b"") -> None:
        if self._process != os.getpid():
            raise InputError("an agent cannot be used in a forked child; use the spawn method")
        if self not in _running:
            raise JobError("the session ended at an earlier failure or Ctrl-C; open it again")
        text = json.dumps(request).encode()
        if not _library().tiletune_job_send(self._handle, text, payload, len(payload)):
            raise MemoryError

    def wait(self) -> tuple[Any, bytes]:
        """Passes on what the job says, up to its next result, which may come with bytes."""
        progress = Progress()
        failures: list[str] = []
        try:
            while True:
                kind, value, payload = self._next()
                match kind:
                    case "progress":
                        progress.set(*value)
                    case "note":
                        progress.note(value)
                    case "warning":
                        progress.clear()
                        warnings.warn(value, TiletuneWarning, _depth_of_caller())
                    case "failure":
                        failures.append(value)
                    case "input_error":
                        raise InputError(value)
                    case "job_error":
                        raise JobError("\n".join([*failures, value]))
                    case "result" if failures:
                        raise failed("\n".join(failures), value)
                    case "result":
                        return value, payload
                progress.draw()
        finally:
            progress.clear()

    def stop(self) -> None:
        _running.discard(self)
        if self._process == os.getpid():
            _library().tiletune_job_stop(self._handle)

    def _next(self) -> tuple[str | None, Any, bytes]:
        address, size = c_void_p(), c_size_t()
        text = _library().tiletune_job_next(self._handle, ctypes.byref(address), ctypes.byref(size))
        if text is None:
            return None, None, b""
        message = json.loads(text)
        return message["kind"], message["value"], ctypes.string_at(address, size.value)


def run_job(name: str, keywords: Keywords = (), /, **more: object) -> Any:
    """Returns what the command would print with --json. Any exception here stops the job."""
    job = Job(name, [*keywords, *more.items()])
    try:
        return job.wait()[0]
    finally:
        job.stop()


def failed(message: str, result: Mapping[str, Any]) -> JobError:
    error = JobError(message)
    error.result = result
    return error


def _depth_of_caller() -> int:
    """The stacklevel of the first frame outside this package."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


@atexit.register
def _stop_all() -> None:
    """No job may be running when the library's globals are destroyed."""
    for job in list(_running):
        job.stop()
