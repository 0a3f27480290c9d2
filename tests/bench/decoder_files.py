"""Language and speech models, fresh from their exporters. Each is made once in its folder."""

import contextlib
import io
import runpy
import site
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from huggingface_hub import snapshot_download  # type: ignore[import-not-found]

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STATE = {"present.*": "past_key_values.*"}
DECODER_DIMS = {
    "batch_size": 1,
    "sequence_length": (1, 512),
    "past_sequence_length": (0, 2047),
    "total_sequence_length": (1, 2048),
}
WHISPER_DIMS = {
    "batch_size": 1,
    "decoder_sequence_length": (1, 8),
    "past_decoder_sequence_length": (0, 447),
    "encoder_sequence_length": 1500,
}
# From Debian's pocketsphinx-testdata: 25 seconds of a LibriVox reading.
SPEECH = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))


def downloaded(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


def with_random_weights(config: Any, folder: Path) -> Path:
    """In bfloat16, as published models are, and with SmolLM2's tokenizer."""
    if not folder.exists():
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
        # Biases and gains start out all alike.
        for vector in (x for x in model.parameters() if x.dim() == 1):
            vector.data += 0.1 * torch.randn_like(vector)
        model.to(torch.bfloat16).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(SMOL).save_pretrained(folder)
    return folder


def by_builder(source: Path, folder: Path, precision: str, provider: str, *options: str) -> Path:
    """onnxruntime-genai's. It runs in this process, as its imports are slow."""
    words = ["-i", source, "-o", folder, "-p", precision, "-e", provider, "-c", folder / "cache"]
    words += ["--extra_options", "hf_token=false", *options]
    if not (folder / "genai_config.json").exists():
        with (
            mock.patch.object(sys, "argv", ["builder", *map(str, words)]),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    return folder / "model.onnx"


def by_optimum(source: str | Path, folder: Path, task: str) -> Path:
    """It pins an older transformers, and so gets an environment that lies over this one."""
    tools = Path(sys.prefix) / "optimum"
    if not (tools / "bin/optimum-cli").exists():
        subprocess.run([sys.executable, "-m", "venv", tools], check=True)
        under = "\n".join(entry for entry in sys.path if entry.endswith("site-packages"))
        (Path(site.getsitepackages([str(tools)])[0]) / "under.pth").write_text(under)
        subprocess.run([tools / "bin/pip", "install", "--quiet", "optimum-onnx"], check=True)
    if not folder.exists():
        options = ["-m", str(source), "--task", task, str(folder)]
        subprocess.run(
            [tools / "bin/optimum-cli", "export", "onnx", *options], check=True, capture_output=True
        )
    return folder


def whisper(folder: Path) -> Path:
    return by_optimum("openai/whisper-tiny", folder, "automatic-speech-recognition-with-past")
