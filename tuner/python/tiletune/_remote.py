"""A model that an agent holds open."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from ._errors import InputError
from ._job import Job
from ._tensors import Array, TensorInfo


class RemoteContext:
    def __init__(self, keywords: Mapping[str, object]) -> None:
        self._keywords = keywords
        self._job = Job("session", keywords.items())
        try:
            model, _ = self._job.wait()
        except BaseException:
            self.close()
            raise
        self.inputs = [_info(port) for port in model["inputs"]]
        self.outputs = [_info(port) for port in model["outputs"]]
        self.device: str = model["device"]

    def clone(self) -> "RemoteContext":
        return RemoteContext(self._keywords)

    def run(self, inputs: list[Array]) -> list[Array]:
        request = {"shapes": [array.shape for array in inputs]}
        shapes, payload = self._ask(request, b"".join(array.tobytes() for array in inputs))
        outputs, offset = [], 0
        for port, shape in zip(self.outputs, shapes, strict=True):
            flat = np.frombuffer(payload, port.dtype, prod(shape), offset)
            outputs.append(flat.reshape(shape).copy())
            offset += flat.nbytes
        return outputs

    def truncate(self, length: int) -> None:
        self._ask({"keep": length})

    def close(self) -> None:
        self._job.stop()

    def _ask(self, request: Mapping[str, object], payload: bytes = b"") -> tuple[Any, bytes]:
        try:
            self._job.send(request, payload)
            return self._job.wait()
        except InputError:
            raise
        except BaseException:
            # After Ctrl-C, the late answer must not pass for the next request's.
            self.close()
            raise


def _info(port: Mapping[str, Any]) -> TensorInfo:
    dtype = np.dtype(port["type"])
    return TensorInfo(
        port["name"], tuple(port["dims"]), dtype, tuple(port["shape"]), port["description"]
    )
