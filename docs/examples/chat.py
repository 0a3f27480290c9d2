"""A chat that streams its replies, and keeps its cache between turns.

pip install jinja2 transformers
python3 docs/examples/chat.py smol.ttpkg smol    # the package, and the folder with its tokenizer

docs/tutorials/language.md makes both.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from transformers import AutoTokenizer  # type: ignore[import-not-found]

import tiletune

MAX_REPLY_TOKENS = 400


class Decoder:
    def __init__(self, package: str) -> None:
        self.session = tiletune.Session(package)
        self.inputs = {port.name: port for port in self.session.inputs}
        self.cached: list[int] = []

    def reset(self) -> None:
        self.session.reset()
        self.cached.clear()

    def logits_after(self, tokens: list[int]) -> Any:
        """Only the tokens that the cache lacks are run, in chunks as long as the model takes."""
        pairs = enumerate(zip(self.cached, tokens[:-1], strict=False))
        kept = next((i for i, (a, b) in pairs if a != b), min(len(self.cached), len(tokens) - 1))
        if kept < len(self.cached):
            self.session.reset(keep=kept)
            del self.cached[kept:]
        chunk = self.inputs["input_ids"].max_shape[1]
        for start in range(kept, len(tokens), chunk):
            end = min(start + chunk, len(tokens))
            given = {
                "input_ids": [tokens[start:end]],
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(start, end)[None],
            }
            logits = self.session.run({name: given[name] for name in self.inputs})["logits"]
            self.cached += tokens[start:end]
        return logits[0, -1]


def reply(decoder: Decoder, tokenizer: Any, messages: list[dict[str, str]]) -> Iterator[str]:
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    tokens: list[int] = []
    shown = ""
    while len(tokens) < MAX_REPLY_TOKENS:
        token = int(decoder.logits_after(prompt + tokens).argmax())
        if token in tokenizer.all_special_ids:
            return
        tokens.append(token)
        # A character may take several tokens.
        text = tokenizer.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
        yield text[len(shown) :]
        shown = text


def main() -> None:
    decoder, tokenizer = Decoder(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[2])
    messages = []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        text = ""
        try:
            for piece in reply(decoder, tokenizer, messages):
                print(piece, end="", flush=True)
                text += piece
            messages.append({"role": "assistant", "content": text})
        except tiletune.InputError as error:
            print(f"\nStarting afresh, because {error}", file=sys.stderr)
            messages.clear()
            decoder.reset()
        print(flush=True)


if __name__ == "__main__":
    main()
