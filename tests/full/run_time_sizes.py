"""Models with open sizes or with state, each from one package, match ONNX Runtime.

Words after the program choose among the cases. Those from applications need $TILETUNE_TEST_DATA.
"""

import os
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from lib.versus import distance

from tiletune import Session

PROGRAM = pathlib.Path(sys.argv[1]).resolve()
DEVICES = ["--threads=2", "--device=vulkan"]
STEPS = 1000
random = np.random.default_rng(1)


def tiletune(*words):
    done = subprocess.run([PROGRAM, "model", *map(str, words)], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)


def open_context(model, options):
    tiletune("compile", model, "-o", "m.ttpkg", *options)
    return Session("m.ttpkg", threads=2)


def expect_close(what, ours, theirs, tolerance=1e-4):
    error = max(distance(x, y) for x, y in zip(ours, theirs, strict=True))
    print(f"  {what}: off by {error:.0e}", flush=True)
    if not error <= tolerance:
        sys.exit(f"{[x.shape for x in ours]} differ from {[y.shape for y in theirs]}")


def deployed(name):
    return pathlib.Path(os.environ["TILETUNE_TEST_DATA"]) / "deployed" / f"{name}.onnx"


def sentences(device):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ours = open_context(model, [device, "--dim=batch_size=1..8", "--dim=sequence_length=1..512"])
    theirs = onnxruntime.InferenceSession(model)
    for shape in [(1, 1), (1, 9), (3, 17), (8, 33), (1, 512)]:
        mask = (np.arange(shape[1]) < random.integers(1, shape[1] + 1, (shape[0], 1))).astype(int)
        ids = random.integers(100, 20000, shape)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        expect_close(shape, ours.run(inputs).values(), theirs.run(None, inputs))


def detector(device):
    model = deployed("yolox_nano_with_post")
    ours, theirs = open_context(model, [device]), onnxruntime.InferenceSession(model)
    [port] = theirs.get_inputs()
    counts = []
    for block in (416, 32, 16, 13, 13, 8, 8):  # Blocks of harsh colour, in which it sees things.
        colours = random.uniform(0, 2000, (1, 3, 416 // block, 416 // block)).astype(np.float32)
        inputs = {port.name: colours.repeat(block, 2).repeat(block, 3)}
        expected = theirs.run(None, inputs)
        counts.append(len(expected[0]))
        expect_close(f"{counts[-1]} boxes", ours.run(inputs).values(), expected)
    assert min(counts) == 0 and max(counts) > 3, counts


def speech(device):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = hf_hub_download("rhasspy/piper-voices", voice)
    dims = ["--dim=batch_size=1", "--dim=phonemes=1..256", "--dim=/Range_output_0=0..1000"]
    ours, theirs = open_context(model, [device, *dims]), onnxruntime.InferenceSession(model)
    for count in (1, 7, 40):
        inputs = {
            "input": random.integers(1, 100, (1, count)),
            "input_lengths": np.array([count]),
            "scales": np.array([0, 1, 0], np.float32),
        }
        expect_close(f"{count} phonemes", ours.run(inputs).values(), theirs.run(None, inputs), 1e-3)


def stream(name, states, signal, device, dims=()):
    """`signal` has the other inputs, with a row for each step."""
    session = onnxruntime.InferenceSession(deployed(name))
    names = [port.name for port in session.get_outputs()]
    shapes = {
        p.name: [n if isinstance(n, int) else 1 for n in p.shape] for p in session.get_inputs()
    }
    state = {x: np.zeros(shapes[x], np.float32) for x in states.values()}
    expected = {y: [] for y in names if y not in states}
    for step in range(STEPS):
        given = {x: np.array(rows[step]) for x, rows in signal.items()}
        results = dict(zip(names, session.run(None, given | state), strict=True))
        state = {x: results[y] for y, x in states.items()}
        for y, rows in expected.items():
            rows.append(results[y])
    options = [f"--state={y}={x}" for y, x in states.items()]
    tiletune("compile", deployed(name), "-o", "m.ttpkg", device, *options, *dims)
    for x, rows in signal.items():
        np.save(f"{x}.npy", rows)
    files = [f"--input={x}={x}.npy" for x in signal] + [f"--output={y}={y}.npy" for y in expected]
    tiletune("run", "m.ttpkg", "--steps", "--time=1ms", device, *files)
    ours = [np.load(f"{y}.npy") for y in expected]
    expect_close(f"{name}, {STEPS} steps", ours, list(map(np.array, expected.values())), 1e-3)


def streams(device):
    def noise(*shape):
        swell = np.sin(np.arange(STEPS) / 20).reshape(-1, *[1] * len(shape))
        return (random.normal(size=(STEPS, *shape)) * swell).astype(np.float32)

    signal = {"input": 0.2 * noise(1, 576), "sr": np.full(STEPS, 16000)}
    dims = ["--dim=input_dim0=1", "--dim=input_dim1=576", "--dim=state_dim1=1"]
    stream("silero_vad", {"stateN": "state"}, signal, device, dims)
    caches = {f"{x}_cache_out": f"{x}_cache" for x in ("conv", "tra", "inter")}
    stream("gtcrn_simple", caches, {"mix": noise(1, 257, 1, 2)}, device)
    stream("dtln_1", {"tf_op_layer_stack_2": "input_3"}, {"input_2": abs(noise(1, 1, 257))}, device)


class Decoder(torch.nn.Module):
    """With its cache as plain tensors."""

    def __init__(self, kind, **settings):
        super().__init__()
        self.model = kind(kind.config_class(vocab_size=99, initializer_range=0.2, **settings))

    def forward(self, ids, mask, past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache)
        layers = result.past_key_values.layers
        return result.logits, *(x for layer in layers for x in (layer.keys, layer.values))


def export_decoder(module, heads):
    past = [torch.randn(1, heads, 5, 16) for _ in range(4)]
    examples = (torch.ones(1, 3, dtype=torch.long), torch.ones(1, 8, dtype=torch.long), past)
    torch.onnx.export(
        module.eval(),
        examples,
        "decoder.onnx",
        input_names=["ids", "mask", *(f"past.{i}" for i in range(4))],
        output_names=["logits", *(f"present.{i}" for i in range(4))],
        dynamic_shapes=({1: "new"}, {1: "total"}, [{2: "past"}] * 4),
        verbose=False,
    )


def decoders(device):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    llama = {"num_key_value_heads": 2, "intermediate_size": 96}
    for name, heads, settings in [("LlamaForCausalLM", 2, llama), ("GPT2LMHeadModel", 4, {})]:
        export_decoder(Decoder(getattr(transformers, name), **sizes, **settings), heads)
        dims = ["--dim=new=1..40", "--dim=past=0..199", "--dim=total=1..200"]
        ours = open_context("decoder.onnx", [device, *dims, "--state=present.*=past.*"])
        theirs = onnxruntime.InferenceSession("decoder.onnx")
        past = [np.zeros((1, heads, 0, 16), np.float32)] * 4
        got, expected = [], []
        for keep, count in [(None, 17), *[(None, 1)] * 50, (30, 40), (None, 3), (0, 1), (None, 2)]:
            if keep is not None:
                ours.reset(keep)
                past = [x[:, :, :keep] for x in past]
            mask = np.ones((1, past[0].shape[2] + count), int)
            inputs = {"ids": random.integers(0, 99, (1, count)), "mask": mask}
            logits, *past = theirs.run(None, inputs | {f"past.{i}": x for i, x in enumerate(past)})
            got += ours.run(inputs).values()
            expected.append(logits)
        expect_close(name, got, expected)


if __name__ == "__main__":
    cases = {case.__name__: case for case in (sentences, detector, speech, streams, decoders)}
    for name in sys.argv[2:] or cases:
        if name in ("detector", "streams") and "TILETUNE_TEST_DATA" not in os.environ:
            print(f"{name}: skipped, as TILETUNE_TEST_DATA is not set")
            continue
        for device in DEVICES:
            print(name, device, flush=True)
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                cases[name](device)
