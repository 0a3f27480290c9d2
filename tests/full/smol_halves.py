"""SmolLM2, fresh from PyTorch's exporter and converted to halves, picks ONNX Runtime's tokens."""

import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The capital of France is Paris, and the capital of Germany is"
LENGTH = 48
NEW_TOKENS = 16


class FixedLength(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(
            NAME, dtype=torch.float32, attn_implementation="eager"
        )

    def forward(self, ids, mask):
        is_seen = torch.ones(LENGTH, LENGTH).tril() * mask[:, None, None, :]
        bias = (1 - is_seen) * torch.finfo(torch.float32).min
        return self.model(input_ids=ids, attention_mask=bias, use_cache=False).logits


def export(file):
    examples = tuple(torch.ones(1, LENGTH, dtype=torch.long) for _ in range(2))
    program = torch.onnx.export(FixedLength().eval(), examples, opset_version=18, verbose=False)
    onnx.save(convert_float_to_float16(program.model_proto, keep_io_types=True), file)


def compare(program, folder):
    def tiletune(line):
        subprocess.run([program, *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    export(folder / "m.onnx")
    tiletune("model compile m.onnx -o m.ttpkg")
    tiletune("model run m.ttpkg --time 1ms --check m.onnx")
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    ids = tokenizer(PROMPT).input_ids
    for _ in range(NEW_TOKENS):
        padding = [0] * (LENGTH - len(ids))
        inputs = {"ids": np.array([ids + padding]), "mask": np.array([[1] * len(ids) + padding])}
        for name, values in inputs.items():
            np.save(folder / name, values)
        files = "--input ids=ids.npy --input mask=mask.npy --output logits.npy"
        tiletune(f"model run m.ttpkg --time 1ms {files}")
        ours, theirs = (
            int(logits[0, len(ids) - 1].argmax())
            for logits in (np.load(folder / "logits.npy"), session.run(None, inputs)[0])
        )
        if ours != theirs:
            sys.exit(f"after {tokenizer.decode(ids)!r}, tiletune picks {ours}, not {theirs}")
        ids.append(ours)
    print(f"{NEW_TOKENS} tokens match: {tokenizer.decode(ids)!r}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        compare(pathlib.Path(sys.argv[1]).resolve(), pathlib.Path(name))
