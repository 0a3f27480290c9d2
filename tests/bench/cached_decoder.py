"""A decoder in ONNX Runtime that keeps its own cache, as a package with --state does."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-not-found]

PAST, PRESENT = "past_key_values.", "present."


class CachedDecoder:
    def __init__(self, path: Path, dims: dict[str, int], options: Any = None) -> None:
        """`dims` are for the caches as they start. Those that it lacks are 0."""
        self.session = onnxruntime.InferenceSession(path, options)
        self.outputs = [port.name for port in self.session.get_outputs()]
        self.dims = {"batch_size": 1, **dims}
        self.reset()

    def reset(self) -> None:
        self.cache = {
            port.name: np.zeros(
                [n if isinstance(n, int) else self.dims.get(n, 0) for n in port.shape],
                np.float16 if "16" in port.type else np.float32,
            )
            for port in self.session.get_inputs()
            if port.name.startswith(PAST)
        }

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = dict(zip(self.outputs, self.session.run(None, inputs | self.cache), strict=True))
        for name, values in outputs.items():
            if name.startswith(PRESENT) and values.size > 0:
                self.cache[PAST + name.removeprefix(PRESENT)] = values
        return outputs


def tokens_at(start: int, tokens: Any, names: list[str]) -> dict[str, Any]:
    """Those of a language model's inputs that are named."""
    end = start + len(tokens)
    inputs = {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(start, end)[None],
    }
    return {name: inputs[name] for name in names}
