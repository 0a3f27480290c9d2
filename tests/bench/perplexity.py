"""SmolLM2's perplexity on a text, in tiletune and in ONNX Runtime, from one 4-bit file."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import decoder_files as files
import numpy as np
import transformers  # type: ignore[import-not-found]
from cached_decoder import CachedDecoder, tokens_at

import tiletune
from tuner import BUILD

WINDOW, CHUNK = 1024, 256


def perplexity(run: Callable[[Any], Any], reset: Callable[[], None], tokens: list[int]) -> float:
    """Each window starts from an empty cache."""
    losses = []
    for first in range(0, len(tokens) - CHUNK, CHUNK):
        if first % WINDOW == 0:
            reset()
        inputs = tokens_at(
            first % WINDOW, tokens[first : first + CHUNK], ["input_ids", "attention_mask"]
        )
        logits = run(inputs)["logits"][0]
        logits = logits - logits.max(axis=1, keepdims=True)
        right = logits[np.arange(CHUNK), tokens[first + 1 : first + CHUNK + 1]]
        losses.append(np.mean(np.log(np.exp(logits).sum(axis=1)) - right))
    return math.exp(np.mean(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "text", type=Path, help="such as WikiText-2's test.txt, in pytorch/examples"
    )
    parser.add_argument("--windows", type=int, default=8, help=f"of {WINDOW} tokens")
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.SMOL)
    tokens = tokenizer(
        options.text.read_text(), truncation=True, max_length=options.windows * WINDOW + 1
    ).input_ids
    model = files.by_builder(
        files.downloaded(files.SMOL), BUILD / "bench/language/135M-int4", "int4", "cpu"
    )
    theirs = CachedDecoder(model, {"kv_cache_dim": 64})
    print(f"ONNX Runtime: {perplexity(theirs.run, theirs.reset, tokens):.3f}")
    for state_type in ("f32", "f16"):
        ours = tiletune.Session(
            tiletune.compile(
                model, dims=files.DECODER_DIMS, state=files.STATE, state_type=state_type
            )
        )
        print(
            f"tiletune, with an {state_type} cache: {perplexity(ours.run, ours.reset, tokens):.3f}"
        )


if __name__ == "__main__":
    main()
