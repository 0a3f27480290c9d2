"""Models from PyTorch, as ONNX files and for LiteRT, and their 8-bit forms.

Exporters run in a process of their own, so that none of their threads is about during timing.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SHAPES = {"whisper_encoder": (1, 80, 3000), "unet": (1, 3, 256, 256)}
TOKENS = 128
# Transformers are published with their weights in bytes, and their data quantised at each run.
DYNAMIC = ("minilm",)

# Layers of MobileNet, EfficientNet, ConvNeXt and RepLKNet: the kernel, the image and its channels.
DEPTHWISE = [
    (3, 56, 144),
    (3, 14, 576),
    (5, 28, 240),
    (7, 56, 96),
    (7, 14, 384),
    (13, 28, 128),
    (31, 14, 512),
]
# So many in a row, or turning the image's channels last would take most of the time.
DEPTHWISE_CHAIN = 16
# Positions, heads, and whether it is causal. A head is 64 wide.
ATTENTION = [(64, 12, False), (256, 12, False), (1024, 8, False), (1024, 8, True), (4096, 2, False)]
LAYERS: dict[str, tuple[int, ...]] = {
    **{f"depthwise_{k}x{k}_{size}x{size}x{c}": (k, size, c) for k, size, c in DEPTHWISE},
    **{f"attention_{n}x{h}" + "_causal" * causal: (n, h, causal) for n, h, causal in ATTENTION},
}


def exported(folder: Path, file: str) -> Path:
    """The file is NAME.onnx or NAME.tflite, or either with NAME_int8."""
    path = folder / file
    if not path.exists():
        done = subprocess.run([sys.executable, __file__, path], capture_output=True, check=False)
        if done.returncode != 0:
            path.unlink(missing_ok=True)
            sys.exit(done.stderr.decode()[-3000:])
    return path


def example_of(name: str) -> dict[str, Any]:
    random = np.random.default_rng(1)
    if name == "minilm":
        ones = np.ones((1, TOKENS), np.int64)
        return {"ids": random.integers(100, 1000, ones.shape), "mask": ones}
    if name.startswith("attention"):
        positions, heads, _ = LAYERS[name]
        return {x: random.normal(size=(1, positions, heads * 64)).astype(np.float32) for x in "qkv"}
    shape = SHAPES.get(name, (1, 3, 224, 224))
    if name.startswith("depthwise"):
        _, size, channels = LAYERS[name]
        shape = (1, channels, size, size)
    return {"x": random.normal(size=shape).astype(np.float32)}


def layer_of(name: str) -> Any:
    import torch  # type: ignore[import-not-found]
    from torch import nn

    class Attention(nn.Module):  # type: ignore[misc]
        def forward(self, *inputs: Any) -> Any:
            _, heads, is_causal = LAYERS[name]
            q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in inputs)
            blend = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=bool(is_causal))
            return blend.transpose(1, 2).flatten(2)

    if name.startswith("attention"):
        return Attention().eval()
    kernel, _, channels = LAYERS[name]
    torch.manual_seed(1)
    layers = []
    for _ in range(DEPTHWISE_CHAIN):
        layers += [
            nn.Conv2d(channels, channels, kernel, 1, kernel // 2, groups=channels),
            nn.ReLU(),
        ]
        nn.init.kaiming_normal_(layers[-2].weight)
    return nn.Sequential(*layers).eval()


def network_of(name: str) -> Any:
    import timm  # type: ignore[import-not-found]
    import torch
    import transformers  # type: ignore[import-not-found]
    from torch import nn

    def settled(network: Any) -> Any:
        """Its norms get true statistics, or the values would fade to nothing."""
        with torch.no_grad():
            for _ in range(40):
                network.train()(torch.randn(4, 3, 64, 64))
        return network

    class FirstOutput(nn.Module):  # type: ignore[misc]
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, *inputs: Any) -> Any:
            return self.inner(*inputs)[0]

    def block(before: int, after: int) -> list[Any]:
        def layer(channels: int) -> list[Any]:
            return [nn.Conv2d(channels, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]

        return layer(before) + layer(after)

    class Level(nn.Module):  # type: ignore[misc]
        """Of the original U-Net at half its width, with padding."""

        def __init__(self, width: int) -> None:
            super().__init__()
            deeper = [Level(2 * width)] if width < 256 else []
            up = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.below = nn.Sequential(nn.MaxPool2d(2), *block(width, 2 * width), *deeper, up)
            self.after = nn.Sequential(*block(2 * width, width))

        def forward(self, x: Any) -> Any:
            return self.after(torch.cat([self.below(x), x], 1))

    load = transformers.AutoModel.from_pretrained
    networks: dict[str, Callable[[], Any]] = {
        "resnet50": lambda: timm.create_model("resnet50.a1_in1k", pretrained=True),
        "mobilenet_v2": lambda: settled(timm.create_model("mobilenetv2_100")),
        "mobilenet_v3": lambda: settled(timm.create_model("mobilenetv3_large_100")),
        "convnext": lambda: timm.create_model("convnext_pico", conv_mlp=False, ls_init_value=0.1),
        "unet": lambda: settled(
            nn.Sequential(*block(3, 32), Level(32), nn.Conv2d(32, 1, 1), nn.Sigmoid())
        ),
        "dinov2": lambda: FirstOutput(load("facebook/dinov2-small")),
        "minilm": lambda: FirstOutput(load("sentence-transformers/all-MiniLM-L6-v2")),
        "whisper_encoder": lambda: FirstOutput(load("openai/whisper-tiny").encoder),
    }
    torch.manual_seed(1)
    return networks[name]().eval()


def export(network: Any, example: dict[str, Any], path: Path) -> None:
    import torch

    inputs = tuple(map(torch.from_numpy, example.values()))
    if path.suffix == ".onnx":
        torch.onnx.export(network, inputs, path, input_names=list(example), external_data=False)
        return
    import litert_torch  # type: ignore[import-not-found]

    if inputs[0].dim() == 4:
        network = litert_torch.to_channel_last_io(network, args=[0]).eval()
        inputs = (inputs[0].permute(0, 2, 3, 1).contiguous(),)
    litert_torch.convert(network, inputs).export(str(path))


def quantise_for_onnx(name: str, source: Path, path: Path) -> None:
    """As ONNX Runtime's quantiser does it for x86, with a scale for each channel."""
    from onnxruntime import quantization as q  # type: ignore[import-not-found]

    samples = iter([example_of(name)])

    class Samples(q.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(samples, None)

    q.quant_pre_process(source, path, skip_symbolic_shape=True)
    if name in DYNAMIC:
        q.quantize_dynamic(path, path, per_channel=True)
    else:
        q.quantize_static(
            path, path, Samples(), per_channel=True, activation_type=q.QuantType.QUInt8
        )


def quantise_for_litert(name: str, source: Path, path: Path) -> None:
    from ai_edge_quantizer import quantizer, recipe  # type: ignore[import-not-found]

    job = quantizer.Quantizer(str(source))
    if name in DYNAMIC:
        job.load_quantization_recipe(recipe.dynamic_wi8_afp32())
        job.quantize().export_model(str(path))
        return
    job.load_quantization_recipe(recipe.static_wi8_ai8())
    image = np.moveaxis(example_of(name)["x"], 1, -1)
    job.quantize(job.calibrate({"serving_default": [{"args_0": image}]})).export_model(str(path))


def main(path: Path) -> None:
    name = path.stem.removesuffix("_int8")
    if name == path.stem:
        export((layer_of if name in LAYERS else network_of)(name), example_of(name), path)
    else:
        quantise = quantise_for_onnx if path.suffix == ".onnx" else quantise_for_litert
        quantise(name, exported(path.parent, name + path.suffix), path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
