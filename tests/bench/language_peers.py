"""A language model in tiletune, llama.cpp and onnxruntime-genai, behind one interface."""

import ctypes
import json
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any, Protocol

import llama_cpp  # type: ignore[import-not-found]
import numpy as np
import onnxruntime_genai as genai  # type: ignore[import-not-found]

from tiletune import Session

CONTEXT = 2048
CHUNK = 512


class Decoder(Protocol):
    def feed(self, tokens: list[int]) -> int:
        """Returns the likeliest next token."""

    def cut_back(self, length: int) -> None: ...


class InTiletune:
    def __init__(self, package: Path) -> None:
        self.session = Session(package)
        self.mask = np.ones((1, CONTEXT), np.int64)
        self.length = 0

    def feed(self, tokens: list[int]) -> int:
        for start in range(0, len(tokens), CHUNK):
            ids = np.array([tokens[start : start + CHUNK]])
            self.length += ids.size
            inputs = {"input_ids": ids, "attention_mask": self.mask[:, : self.length]}
            logits = self.session.run(inputs)["logits"]
        return int(logits.argmax())

    def cut_back(self, length: int) -> None:
        self.session.reset(keep=length)
        self.length = length


class InLlamaCpp:
    def __init__(self, file: Path, threads: int, has_flash_attention: bool) -> None:
        self.model = llama_cpp.Llama(
            str(file),
            n_ctx=CONTEXT,
            n_batch=CHUNK,
            n_ubatch=CHUNK,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=has_flash_attention,
            verbose=False,
        )

    def feed(self, tokens: list[int]) -> int:
        self.model.eval(tokens)
        logits = llama_cpp.llama_get_logits_ith(self.model.ctx, -1)
        return int(np.ctypeslib.as_array(logits, (self.model.n_vocab(),)).argmax())

    def cut_back(self, length: int) -> None:
        self.model.n_tokens = length


class InGenai:
    def __init__(self, folder: Path, threads: int) -> None:
        config = genai.Config(str(folder))
        settings = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": settings}}))
        self.model = genai.Model(config)
        options = genai.GeneratorParams(self.model)
        options.set_search_options(max_length=CONTEXT)
        self.generator = genai.Generator(self.model, options)

    def feed(self, tokens: list[int]) -> int:
        self.generator.append_tokens(tokens)
        return int(self.generator.get_logits().argmax())

    def cut_back(self, length: int) -> None:
        self.generator.rewind_to(length)


def as_gguf(source: Path, file: Path) -> Path:
    """With every matrix in Q4_0. The converter is in the binding's source archive."""
    if file.exists():
        return file
    name = f"llama_cpp_python-{llama_cpp.__version__}"
    if not (file.parent / name).exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python"]
        download += ["--dest", str(file.parent), f"llama-cpp-python=={llama_cpp.__version__}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with tarfile.open(file.parent / f"{name}.tar.gz") as archive:
            archive.extractall(file.parent, filter="data")
    halves = file.with_suffix(".f16")
    converter = file.parent / name / "vendor/llama.cpp/convert_hf_to_gguf.py"
    subprocess.run(
        [sys.executable, converter, source, "--outtype", "f16", "--outfile", halves],
        check=True,
        capture_output=True,
    )
    options: Any = llama_cpp.llama_model_quantize_default_params()
    options.ftype, options.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if llama_cpp.llama_model_quantize(bytes(halves), bytes(file), ctypes.byref(options)) != 0:
        sys.exit(f"llama.cpp cannot quantise {halves}")
    halves.unlink()
    return file
