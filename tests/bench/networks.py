"""The benchmark's models, as ONNX files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # type: ignore[import-not-found]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found]
from safetensors.numpy import load_file  # type: ignore[import-not-found]

Weights = Callable[[str, list[int]], Any]


class Builder:
    """Writes a network for images as PyTorch's exporter would, but with BatchNorm left in."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def parameter(self, name: str, *shape: int) -> str:
        return self.constant(self.weights(name, list(shape)))

    def conv(self, x: str, names: tuple[str, str], shape: list[int], **attributes: Any) -> str:
        weight = self.parameter(f"{names[0]}.weight", *shape)
        x = self.node("Conv", x, weight, pads=[shape[-1] // 2] * 4, **attributes)
        parts = ("weight", "bias", "running_mean", "running_var")
        statistics = [self.parameter(f"{names[1]}.{part}", shape[0]) for part in parts]
        return self.node("BatchNormalization", x, *statistics)

    def classify(self, features: str, count: int, path: Path) -> Path:
        pooled = self.node("Flatten", self.node("GlobalAveragePool", features))
        weight, bias = self.parameter("fc.weight", 1000, count), self.parameter("fc.bias", 1000)
        return self.save(224, self.node("Gemm", pooled, weight, bias, transB=1), [1, 1000], path)

    def save(self, size: int, output: str, shape: list[int], path: Path) -> Path:
        declare = onnx.helper.make_tensor_value_info
        image = declare("image", onnx.TensorProto.FLOAT, [1, 3, size, size])
        result = declare(output, onnx.TensorProto.FLOAT, shape)
        return self.write([image], [result], path)

    def write(self, inputs: list[Any], outputs: list[Any], path: Path) -> Path:
        graph = onnx.helper.make_graph(self.nodes, path.stem, inputs, outputs, self.constants)
        opsets = [onnx.helper.make_opsetid("", 17)]
        onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return path


def minilm(folder: Path) -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", local_dir=folder))


def resnet18(folder: Path) -> Path:
    trained = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    b = Builder(lambda name, _: trained[name])
    x = b.node("Relu", b.conv("image", ("conv1", "bn1"), [64, 3, 7, 7], strides=[2, 2]))
    x = b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    before = 64
    for block, after in enumerate([64, 64, 128, 128, 256, 256, 512, 512]):
        at = f"layer{block // 2 + 1}.{block % 2}"
        strides = [after // before] * 2
        y = b.conv(x, (f"{at}.conv1", f"{at}.bn1"), [after, before, 3, 3], strides=strides)
        y = b.conv(b.node("Relu", y), (f"{at}.conv2", f"{at}.bn2"), [after, after, 3, 3])
        if after != before:
            names = (f"{at}.downsample.0", f"{at}.downsample.1")
            x = b.conv(x, names, [after, before, 1, 1], strides=strides)
        x, before = b.node("Relu", b.node("Add", y, x)), after
    return b.classify(x, before, folder / "resnet18.onnx")


def random_weights() -> Weights:
    random = np.random.default_rng(1)

    def weights(name: str, shape: list[int]) -> Any:
        if name in ("norm.weight", "norm.running_var"):
            return random.uniform(0.7, 1.3, shape)
        return random.normal(0, np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1, shape)

    return weights


def mobilenet_v2(folder: Path) -> Path:
    """With the layers of Sandler and others' paper, and random weights."""
    b = Builder(random_weights())
    names = ("conv", "norm")
    bounds = [b.constant(0), b.constant(6)]

    def clipped(x: str, shape: list[int], **attributes: Any) -> str:
        return b.node("Clip", b.conv(x, names, shape, **attributes), *bounds)

    x, before = clipped("image", [32, 3, 3, 3], strides=[2, 2]), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for after, repeats, first_stride in stages:
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = before if after == 16 else 6 * before
            y = x if wide == before else clipped(x, [wide, before, 1, 1])
            y = clipped(y, [wide, 1, 3, 3], group=wide, strides=[stride] * 2)
            y = b.conv(y, names, [after, wide, 1, 1])
            x, before = b.node("Add", x, y) if after == before else y, after
    return b.classify(clipped(x, [1280, before, 1, 1]), 1280, folder / "mobilenet_v2.onnx")


def with_open_size(network: Callable[[Path], Path]) -> Callable[[Path], Path]:
    def make(folder: Path) -> Path:
        path = network(folder)
        model = onnx.load(path)
        *_, height, width = model.graph.input[0].type.tensor_type.shape.dim
        height.dim_param, width.dim_param = "height", "width"
        onnx.save(model, path := path.with_stem(f"{path.stem}_open"))
        return path

    return make


def decoder(folder: Path) -> Path:
    """Four layers of attention with a cache, 256 wide, with random weights."""
    b, heads, width = Builder(random_weights()), 4, 256

    def declare(name: str, *shape: int | str) -> Any:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    def project(x: str, before: int = width, after: int = width) -> str:
        return b.node("MatMul", x, b.constant(b.weights("", [after, before]).T))

    def reshaped(x: str, *shape: int) -> str:
        return b.node("Reshape", x, b.node("Constant", value_ints=shape))

    x, inputs, outputs = "x", [declare("x", 1, 1, width)], []
    for layer in range(4):
        query, *cache = (reshaped(project(x), 1, heads, 1, -1) for _ in "qkv")
        for i, part in enumerate(cache):
            inputs.append(declare(f"past.{layer}.{i}", 1, heads, "past", width // heads))
            outputs.append(declare(f"present.{layer}.{i}", 1, heads, "total", width // heads))
            cache[i] = b.node("Concat", inputs[-1].name, part, axis=2)
            b.nodes.append(onnx.helper.make_node("Identity", [cache[i]], [outputs[-1].name]))
        scores = b.node("MatMul", query, b.node("Transpose", cache[0], perm=[0, 1, 3, 2]))
        blend = b.node("MatMul", b.node("Softmax", scores), cache[1])
        x = b.node("Add", x, project(reshaped(blend, 1, 1, width)))
        wide = b.node("Relu", project(x, after=4 * width))
        x = b.node("Add", x, project(wide, before=4 * width))
        x = b.node("LayerNormalization", x, b.parameter("norm.weight", width))
    return b.write(inputs, [declare(x, 1, 1, width), *outputs], folder / "decoder.onnx")


def deployed(file: str) -> Callable[[Path], Path]:
    """As its makers publish it, in $TILETUNE_TEST_DATA/deployed."""
    return lambda _: Path(os.environ["TILETUNE_TEST_DATA"]) / "deployed" / file


def yolox(folder: Path) -> Path:
    """Noise has nothing to detect, so what goes into its NMS is an output too."""
    model = onnx.load(deployed("yolox_nano_with_post.onnx")(folder))
    selection = next(node for node in model.graph.node if node.op_type == "NonMaxSuppression")
    for name in selection.input[:2]:
        model.graph.output.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        )
    onnx.save(model, path := folder / "yolox.onnx")
    return path
