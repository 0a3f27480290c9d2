"""Seeded choices, and the tensors and nodes that recipes are made of."""

import math
import random

import numpy as np
from graph import (
    APPROXIMATED,
    F16,
    F64,
    I64,
    Graph,
    Node,
    Unsuitable,
    is_real,
    largest,
    need,
    widened,
    words,
)
from onnx import TensorProto, helper

MOST_ELEMENTS = 60_000
NOT_FOR_DOUBLES = APPROXIMATED + words(
    "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Pow Sin Sinh Tan"
)
# Those whose result for NaN and the infinities is beyond dispute.
TAKE_ANYTHING = words("""Abs Add AveragePool Concat Conv DepthToSpace Div Dropout Equal Expand
    Flatten Gather GatherElements Gemm GlobalAveragePool Greater GreaterOrEqual Identity IsInf IsNaN
    LeakyRelu Less LessOrEqual MatMul Mul Neg Pad ReduceMean ReduceSum Relu Reshape Shape Slice
    SpaceToDepth Split Squeeze Sub Tile Transpose Trilu Unsqueeze Where""")


# Their recipes choose inputs that keep within what ONNX defines.
PARTICULAR = words("""CenterCropPad Col2Im Compress DFT GridSample If Loop MaxUnpool NonZero OneHot
    MeanVarianceNormalization ReverseSequence RoiAlign ScatterElements ScatterND STFT TensorScatter
    ConstantOfShape NonMaxSuppression Range""")
# Each adds a few nodes that read the tensor x, and returns their result.
RECIPES = []


def recipe(weight):
    def register(function):
        RECIPES.extend([function] * weight)
        return function

    return register


class Builder:
    def __init__(self, seed):
        self.r = random.Random(seed)
        self.np = np.random.default_rng(seed)
        self.graph = Graph(
            self.r.choice([11, 12, 13, 13, 14, 17, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28])
        )
        self.values, self.opset = self.graph.values, self.graph.opset
        self.has_specials = self.chance(0.1)
        self.has_zeros = self.chance(0.06)
        # The results of the recipes so far.
        self.pool = []

    def chance(self, share):
        return self.r.random() < share

    def one(self, *choices):
        return self.r.choice(choices)

    def extent(self):
        if self.has_zeros and self.chance(0.2):
            return 0
        return self.one(1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 8, 9, 12, 15, 16, 17, 24, 32, 33, 65)

    def axis(self, x, more=0):
        rank = len(self.shape(x)) + more
        need(rank > 0)
        return self.r.randrange(-rank, rank)

    def shape(self, x):
        return list(self.values[x].shape)

    def dtype(self, x):
        return self.graph.dtype(x)

    def data(self, shape, dtype, is_input=False):
        need(math.prod(shape) <= 4 * MOST_ELEMENTS)
        if dtype.kind == "b":
            return self.np.random(shape) < 0.5
        if dtype.kind != "f":
            limits, most = np.iinfo(dtype), self.one(3, 10, 200, 2**40 if dtype == I64 else 200)
            return self.np.integers(max(-most, limits.min), min(most, limits.max), shape, dtype)
        x = np.array(self.np.standard_normal(shape))
        if is_input and self.chance(0.1):
            x = x + self.one(10, -50, 1000)
        if is_input and self.chance(0.1):
            x = np.round(x * 3) * (self.np.random(shape) < self.one(0.05, 1))
        if is_input and self.chance(0.1) and x.size:
            x.flat[self.np.integers(0, x.size)] = self.one(300, -600, 1e6 if dtype != F16 else 2e4)
        if is_input and self.has_specials and x.size:
            x.flat[self.np.integers(0, x.size, 2)] = self.one(np.nan, np.inf, -np.inf)
        return np.array(x, dtype)

    def input(self, array):
        name = f"t{len(self.values)}"
        self.values[name] = widened(np.asarray(array))
        if array.dtype == F16:
            self.graph.halves.add(name)
        return name

    def const(self, value, dtype=I64):
        name = self.input(np.array(value, dtype))
        self.graph.constants.add(name)
        return name

    def like(self, x, value):
        return self.const(value, self.dtype(x))

    def operand(self, x, shape, scale=1):
        """An earlier tensor of this shape, a new input or a constant."""
        dtype = self.dtype(x)
        earlier = [t for t in self.pool if self.shape(t) == shape and self.dtype(t) == dtype]
        if earlier and self.chance(0.6):
            return self.r.choice(earlier)
        data = np.array(self.data(shape, dtype) * (scale if dtype.kind == "f" else 1), dtype)
        return self.input(data) if self.chance(0.3) else self.const(data, dtype)

    def broadcastable(self, x, may_grow=True):
        shape = self.shape(x)
        if self.chance(0.3):
            return shape
        shape = [n if self.chance(0.5) else 1 for n in shape][self.r.randint(0, len(shape)) :]
        if may_grow and self.chance(0.2):
            whole = [1] * self.one(0, 1) + self.shape(x)
            shape = [self.one(1, 2, 3) if n == 1 else self.one(1, n) for n in whole]
        return shape

    def op(self, kind, *inputs, outputs=1, **attributes):
        first = len(self.values)
        names = [f"t{first + i}" for i in range(outputs)]
        dtype = self.dtype(inputs[{"Where": 1, "Loop": 2}.get(kind, 0)])
        need(kind not in NOT_FOR_DOUBLES or dtype != F64)
        if kind not in TAKE_ANYTHING or (kind == "Conv" and not self.has_specials):
            for x in (self.values[name] for name in inputs if name):
                allowed = np.isfinite(x) | (kind.endswith("Softmax") & np.isneginf(x))
                need(allowed.all())
        domain, _, kind = kind.rpartition("::")
        proto = helper.make_node(
            kind, inputs, names, f"{kind}_{first}", domain=domain, **attributes
        )
        try:
            node = Node(proto, self.values, self.opset)
            results = node.run(self.values)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise Unsuitable from error
        for y in results.values():
            need(y.size <= MOST_ELEMENTS and y.ndim <= 6 and (y.size or self.may_be_empty(kind)))
            need(not is_real(y) or largest(y) < 1e12)
        is_half = attributes["to"] == TensorProto.FLOAT16 if kind == "Cast" else dtype == F16
        self.graph.halves -= set(names)
        self.graph.halves |= {name for name in names if is_half and is_real(results[name])}
        self.values.update(results)
        self.graph.nodes.append(node)
        return names[0] if outputs == 1 else names

    def may_be_empty(self, kind):
        return self.has_zeros or kind in ("NonZero", "NonMaxSuppression", "Compress")

    def again(self, node, *inputs):
        """A node like this one, with these inputs."""
        attributes = {a.name: helper.get_attribute_value(a) for a in node.proto.attribute}
        need(len(node.proto.output) == 1 and node.proto.op_type not in PARTICULAR)
        need(not node.proto.domain)
        # ONNX Runtime takes a scalar's axis, and a window beyond the image, which ONNX does not.
        shape, kernel = self.shape(inputs[0]), attributes.get("kernel_shape", [])
        need(shape and all(n >= k for n, k in zip(shape[2:], kernel, strict=False)))
        return self.op(node.proto.op_type, *inputs, **attributes)

    def maker(self, x):
        nodes = [node for node in self.graph.nodes if x in node.proto.output]
        need(nodes)
        return nodes[0]

    def with_axes(self, kind, x, axes, **attributes):
        since = 18 if kind.startswith("Reduce") and kind != "ReduceSum" else 13
        if self.opset >= since:
            return self.op(kind, x, self.const(axes), **attributes)
        return self.op(kind, x, axes=axes, **attributes)

    def real(self, x):
        need(is_real(self.values[x]))
        return x

    def either_way(self, kind, a, b):
        return self.op(kind, *((a, b) if self.chance(0.5) else (b, a)))

    def cast_to(self, x, dtype):
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))

    def slip(self, usual, *others):
        """Now and then, a near miss of a pattern that the rules look for."""
        return self.one(*others) if self.chance(0.12) else usual
