"""Decoders from onnxruntime-genai's builder and from Optimum match ONNX Runtime, and the language
tutorial gives sensible text.

Words after the program choose among the cases.
"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

import numpy as np
import onnxruntime
import transformers
from lib.versus import distance

import tiletune

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/bench"))

import decoder_files as files  # noqa: E402
from cached_decoder import CachedDecoder, tokens_at  # noqa: E402

TINY = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
# Its tables of angles change once it has more than 16 tokens.
LONG_ROPE = {"type": "longrope", "rope_type": "longrope", "rope_theta": 1e4}
LONG_ROPE |= {"short_factor": [1.0] * 16, "long_factor": [3.0] * 16}
FAMILIES = {
    "llama": transformers.LlamaConfig(**TINY),
    "mistral": transformers.MistralConfig(**TINY, sliding_window=9),
    "qwen2": transformers.Qwen2Config(**TINY, tie_word_embeddings=True),
    "qwen3": transformers.Qwen3Config(**TINY),
    "gemma": transformers.GemmaConfig(**TINY),
    "gemma2": transformers.Gemma2Config(**TINY, sliding_window=6, attn_logit_softcapping=2.0),
    "phi2": transformers.PhiConfig(**TINY),
    "phi3": transformers.Phi3Config(
        **TINY, original_max_position_embeddings=16, rope_parameters=LONG_ROPE
    ),
}
# For a CPU, the builder spells out attention in halves. Quantised data may round either way.
FORMATS = {
    ("fp32", "cpu"): 1e-4,
    ("fp16", "cpu"): 2e-2,
    ("fp16", "cuda"): 2e-2,
    ("int4", "cpu"): 4e-2,
}
RUNS = [7, 1, 1, 21, 1, 3, 1]
# The mask that the builder spells out takes a prompt, and then single tokens.
SINGLE_RUNS = [13, 1, 1, 1, 1, 1]


def farthest(model, reference, folder, vocabulary, is_spelled_out=False, **options):
    """Of the last logits, over a prompt and what follows it."""
    subprocess.run(
        [sys.argv[1], "model", "edit", model, "--last", "logits", "1", "-o", folder / "last.onnx"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    package = tiletune.compile(
        folder / "last.onnx", dims=files.DECODER_DIMS, state=files.STATE, **options
    )
    ours = tiletune.Session(package)
    # It trusts the shapes that a file declares, and the builder gets some wrong.
    settings = onnxruntime.SessionOptions()
    settings.enable_mem_reuse = False
    # A window's cache is a buffer for GroupQueryAttention, and otherwise starts empty.
    dims = {"kv_cache_dim": TINY["head_dim"], "past_sliding_length": 0 if is_spelled_out else 16}
    theirs = CachedDecoder(reference, dims, settings)
    random, start, distances = np.random.default_rng(0), 0, []
    for length in SINGLE_RUNS if is_spelled_out else RUNS:
        inputs = tokens_at(
            start, random.integers(0, vocabulary, length), [p.name for p in ours.inputs]
        )
        got, expected = ours.run(inputs)["logits"], theirs.run(inputs)["logits"][:, -1:]
        distances.append(distance(got, expected.astype(got.dtype)))
        start += length
    return np.max(distances)


def family(name, folder):
    source = files.with_random_weights(FAMILIES[name], folder / "source")
    for (precision, provider), tolerance in FORMATS.items():
        model = files.by_builder(source, folder / f"{precision}-{provider}", precision, provider)
        is_spelled_out = (precision, provider) == ("fp16", "cpu")
        # On a CPU, ONNX Runtime lacks some options of a file for CUDA.
        reference = folder / "fp32-cpu/model.onnx" if provider == "cuda" else model
        for device in ("cpu", "vulkan"):
            # The check that follows tuning holds each quantised layer closely.
            tune = "1s" if (precision, device) == ("int4", "cpu") else None
            off = farthest(
                model,
                reference,
                folder,
                TINY["vocab_size"],
                is_spelled_out,
                device=device,
                tune=tune,
                db=folder / "log.db",
            )
            print(f"{name} in {precision} for {provider}, on {device}: off by {off:.0e}")
            assert off < tolerance


def optimum(folder):
    for name in (files.SMOL, "distilbert/distilgpt2"):
        model = files.by_optimum(name, folder / name, "text-generation-with-past") / "model.onnx"
        off = farthest(model, model, folder, 40_000)
        print(f"{name} from Optimum: off by {off:.0e}")
        assert off < 1e-4


def tutorial(folder):
    page = (ROOT / "docs/tutorials/language.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S))
    # The tools are here already.
    script = re.sub(
        r"^(pip install|python3 -m venv|optimum/bin/).*", "", script.replace("\\\n", ""), flags=re.M
    )
    files.whisper(folder / "whisper")
    (folder / "docs").symlink_to(ROOT / "docs")
    (folder / "speech.wav").symlink_to(files.SPEECH[0])
    path = [pathlib.Path(sys.argv[1]).resolve().parent, pathlib.Path(sys.executable).parent]
    said = subprocess.run(
        ["sh", "-ec", re.sub(r"--tune \w+", "--tune 5s", script)],
        cwd=folder,
        env=os.environ | {"PATH": ":".join([*map(str, path), os.environ["PATH"]])},
        input="What is the capital of France?\nAnd of Germany?\n",
        capture_output=True,
        text=True,
    )
    for words in ("Paris", "Berlin", "had then leisure to consider"):
        assert words in said.stdout, said.stdout + said.stderr[-2000:]
    print("the tutorial chats and transcribes")


if __name__ == "__main__":
    cases = {name: lambda folder, name=name: family(name, folder) for name in FAMILIES}
    cases |= {"optimum": optimum, "tutorial": tutorial}
    for case in sys.argv[2:] or cases:
        with tempfile.TemporaryDirectory() as temporary:
            cases[case](pathlib.Path(temporary))
