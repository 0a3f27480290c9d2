"""Recipes for recurrent layers, attention, norms, sampling and signals."""

import math
import string

import numpy as np
from builder import recipe
from graph import F32, I32, largest, need, words
from indexing import indices
from products import epilogue


def tame(g, x):
    """Floats whose rounding does not upset a softmax or a gate."""
    need(g.dtype(x) == F32 and g.values[x].size and largest(g.values[x]) < 12)
    return x


def with_rank(g, x, rank):
    shape = g.shape(x)
    need(g.values[x].size)
    shape = [1] * (rank - len(shape)) + shape
    return g.op("Reshape", x, g.const([-1, *shape[len(shape) - rank + 1 :]]))


def divisor(g, n, most=8):
    return g.one(*(d for d in range(1, most + 1) if n % d == 0))


@recipe(5)
def recurrent(g, x):
    x = with_rank(g, tame(g, x), 3)
    steps, batch, size = g.shape(x)
    kind, gates = g.one(("RNN", 1), ("GRU", 3), ("GRU", 3), ("LSTM", 4), ("LSTM", 4))
    way, hidden = g.one("forward", "forward", "reverse", "bidirectional"), g.extent() or 1
    ways = 1 + (way == "bidirectional")

    def maybe(*shape):
        return g.operand(x, [ways, *shape], 0.5) if g.chance(0.6) else ""

    weights = [g.operand(x, [ways, gates * hidden, n], 0.5 / n**0.5) for n in (size, hidden)]
    lengths = indices(g, g.np.integers(0, steps + 1, batch), I32) if g.chance(0.3) else ""
    inputs = [x, *weights, maybe(2 * gates * hidden), lengths, maybe(batch, hidden)]
    attributes = {"clip": 0.7} if g.chance(0.2) else {}
    if kind == "LSTM":
        inputs += [maybe(batch, hidden), maybe(3 * hidden)]
        attributes["input_forget"] = g.slip(0, 1)
    if kind == "GRU":
        attributes["linear_before_reset"] = g.one(0, 1)
    if g.chance(0.2):
        names = ["HardSigmoid", "Softsign", "ScaledTanh"][: {1: 1, 3: 2, 4: 3}[gates]]
        count = ways * (1 + (gates == 4))
        attributes["activations"] = names * ways
        attributes.update(activation_alpha=[0.3] * count, activation_beta=[0.4] * count)
    attributes.update(direction=way, hidden_size=hidden)
    return g.one(*g.op(kind, *inputs, outputs=2 + (kind == "LSTM"), **attributes))


@recipe(4)
def conv_transpose(g, x):
    shape = g.shape(g.real(x))
    need(3 <= len(shape) <= 5 and g.values[x].size)
    rank, c = len(shape) - 2, shape[1]
    groups = g.one(1, 1, c, divisor(g, c))
    strides = g.one([1] * rank, [2] * rank, [g.one(1, 2, 3) for _ in range(rank)])
    kernel = g.one(strides, [g.one(1, 2, 3, 4, 5) for _ in range(rank)])
    attributes = {"strides": strides, "group": groups}
    if g.chance(0.2):
        need(all(k >= stride for k, stride in zip(kernel, strides, strict=True)))
        attributes["auto_pad"] = g.one("SAME_UPPER", "SAME_LOWER")
    else:
        attributes["pads"] = [g.one(0, 0, 1, 2) for _ in range(2 * rank)]
        attributes["dilations"] = [g.one(1, 1, 1, 2, 3) for _ in range(rank)]
        attributes["output_padding"] = [g.r.randrange(stride) for stride in strides]
    n = g.one(1, 2, 3, 8, 17)
    weight = g.operand(x, [c, n, *kernel], (c // groups) ** -0.5)
    bias = g.one([], [g.operand(x, [n * groups])])
    return epilogue(g, g.op("ConvTranspose", x, weight, *bias, **attributes))


@recipe(1)
def col2im(g, x):
    x = with_rank(g, g.real(x), 3)
    _, depth, stops = g.shape(x)
    taps, down = divisor(g, depth), divisor(g, stops)
    block, counts = [taps, divisor(g, depth // taps, 3)], [down, stops // down]
    stride, dilation, pad = g.one(1, 2, 3), g.one(1, 2), g.one(0, 1)
    pairs = zip(counts, block, strict=True)
    image = [(n - 1) * stride + (k - 1) * dilation + 1 - 2 * pad for n, k in pairs]
    need(min(image) > 0)
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [pad] * 4}
    return g.op("Col2Im", x, g.const(image), g.const(block), **attributes)


@recipe(3)
def einsum(g, x):
    need(g.shape(g.real(x)) and g.values[x].size)
    extents = dict(zip(string.ascii_lowercase, g.shape(x), strict=False))
    terms, inputs = ["".join(extents)], [x]
    extents.update(X=g.one(1, 3, 8), Y=g.one(2, 5))
    for _ in range(g.one(0, 1, 1, 1, 2)):
        labels = g.r.sample(list(extents), g.r.randint(1, 3))
        labels += labels[:1] * g.chance(0.1)
        terms.append("".join(labels))
        inputs.append(g.operand(x, [extents[label] for label in labels]))
    used = sorted(set("".join(terms)))
    result = "->" + "".join(g.r.sample(used, g.r.randint(0, len(used))))
    equation = ",".join(terms) + g.slip(result, "")
    if g.chance(0.2) and "a" in result:
        equation = equation.replace("a", "...")
    return g.op("Einsum", *inputs, equation=equation)


@recipe(3)
def attention(g, x):
    x = with_rank(g, tame(g, x), 4)
    batch, heads, queries, size = g.shape(x)
    shared, keys, past = divisor(g, heads), g.extent() or 1, g.one(0, 0, 3)
    inputs = [g.operand(x, [batch, shared, keys, n]) for n in (size, size)]
    shape = g.one([queries, past + keys], [batch, 1, queries, past + keys])
    allowed = (g.np.random(shape) < 0.7) | (np.arange(past + keys) == 0)
    inputs.append(g.one("", g.operand(x, shape), indices(g, allowed, bool)))
    inputs += [g.operand(x, [batch, shared, past, size]) for _ in range(2 * (past > 0))]
    attributes = {"is_causal": g.one(0, 1), "softcap": g.one(0.0, 0.0, 2.0)}
    return g.op("Attention", x, *inputs, outputs=3, **attributes)[0]


@recipe(4)
def spelled_attention(g, x):
    x = tame(g, x)
    need(len(g.shape(x)) > 1)
    *batch, queries, size = g.shape(x)
    keys, rank = g.one(queries, g.extent() or 1), len(g.shape(x))
    shared = [g.slip(n, 1) for n in batch]
    key = g.operand(x, [*shared, keys, size])
    turned = [*range(rank - 2), rank - 1, rank - 2]
    scores = g.op("MatMul", x, g.op("Transpose", key, perm=turned))
    scores = g.op("Div", scores, g.like(x, size**0.5))
    triangle = np.tri(queries, keys, max(keys - queries, 0) + g.slip(0, 1), bool)
    allowed = g.one(triangle, (g.np.random([queries, keys]) < 0.7) | (np.arange(keys) == 0))
    if g.chance(0.3):
        scores = g.either_way("Add", scores, g.operand(x, g.broadcastable(scores, False)))
    if g.chance(0.3):
        scores = g.op("Where", indices(g, allowed, bool), scores, g.like(x, -np.inf))
    elif g.chance(0.5):
        scores = g.either_way("Add", scores, g.like(x, np.where(allowed, 0, g.one(-np.inf, -1e4))))
    value = g.operand(x, [*shared, keys, g.one(size, g.extent() or 1)])
    weights = g.op("Softmax", scores, axis=-1)
    if g.chance(0.25):
        return g.op("MatMul", *(g.op("Transpose", y, perm=turned) for y in (value, weights)))
    return g.op("MatMul", weights, value)


@recipe(2)
def rotary(g, x):
    x = with_rank(g, tame(g, x), 4)
    batch, heads, length, size = g.shape(x)
    need(size % 2 == 0)
    pairs = g.one(size // 2, g.r.randint(1, size // 2))
    tables = [g.operand(x, [length + 3, pairs]) for _ in range(2)]
    positions = indices(g, g.np.integers(0, length + 3, [batch, length]))
    attributes = {"interleaved": g.one(0, 1), "rotary_embedding_dim": 2 * pairs, "num_heads": heads}
    if g.opset >= 23:
        return g.op("RotaryEmbedding", x, *tables, positions, **attributes)
    return g.op("com.microsoft::RotaryEmbedding", x, positions, *tables, **attributes)


@recipe(3)
def other_norms(g, x):
    shape, axis = g.shape(tame(g, x)), g.axis(x)
    kind = g.one(*words("RMS SimplifiedLayer Group Lp MeanVariance")) + "Normalization"
    if kind == "GroupNormalization":
        need(len(shape) > 2 and g.opset >= 21 and math.prod(shape[2:]) > 3)
        factors = [g.operand(x, shape[1:2]) for _ in range(2)]
        return g.op(kind, x, *factors, num_groups=divisor(g, shape[1]))
    if kind == "LpNormalization" and len(shape) > 2 and g.chance(0.5):
        return g.op("GlobalLpPool", x, p=g.one(1, 2, 3))
    if kind == "LpNormalization":
        return g.op(kind, x, axis=axis, p=g.one(1, 2))
    if kind == "MeanVarianceNormalization":
        need(len(shape) == 4 and g.values[x].std((0, 2, 3)).min() > largest(g.values[x]) / 4)
        return g.op(kind, x)
    return g.op(kind, x, g.operand(x, shape[axis:]), axis=axis)


@recipe(3)
def sample(g, x):
    shape = g.shape(tame(g, x))
    need(len(shape) in (4, 5) and min(shape[2:]) > 1)
    rank, align = len(shape) - 2, g.one(0, 1)
    size = [g.one(1, 3, 8) for _ in range(rank)]
    grid = g.operand(x, [shape[0], *size, rank])
    if g.chance(0.3) and min(size) > 1:
        theta = g.operand(x, [shape[0], rank, rank + 1], 0.5)
        grid = g.op("AffineGrid", theta, g.const([*shape[:2], *size]), align_corners=align)
    mode, padding = g.one("linear", "nearest", "cubic"), g.one("zeros", "border", "reflection")
    need((mode, padding) != ("cubic", "border"))  # ONNX Runtime differs there from PyTorch.
    mode = mode if g.opset >= 20 or mode == "nearest" else "bi" + mode
    need(largest(g.values[grid]) < 5)
    return g.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align)


@recipe(2)
def regions(g, x):
    shape, count = g.shape(tame(g, x)), g.one(1, 3)
    need(len(shape) == 4)
    if g.chance(0.3):
        offsets = g.operand(x, [shape[0], 8, shape[2] + 1, shape[3] + 1])
        weight = g.operand(x, [count, shape[1], 2, 2], shape[1] ** -0.5)
        return g.op("DeformConv", x, weight, offsets, pads=[1] * 4)
    corners = np.sort(g.np.uniform(-2, 2 * max(shape[2:]), [count, 2, 2]), 1).reshape(count, 4)
    attributes = {"output_height": g.one(1, 3), "output_width": g.one(2, 7), "spatial_scale": 0.5}
    attributes.update(sampling_ratio=g.one(0, 0, 1, 2), mode=g.one("avg", "avg", "max"))
    images = indices(g, g.np.integers(0, shape[0], count))
    return g.op("RoiAlign", x, indices(g, corners, F32), images, **attributes)


@recipe(2)
def fourier(g, x):
    rows = g.one(1, 1, divisor(g, g.values[tame(g, x)].size))
    parts = divisor(g, g.values[x].size // rows, 2)
    x = g.op("Reshape", x, g.const([rows, -1, parts]))
    length = min(g.shape(x)[1], 1500)
    onesided = g.one(0, 1) * (parts == 1)
    if g.chance(0.5):
        n = g.const(g.one(length, length + 3, 16, 1024))
        return g.op("DFT", x, n, onesided=onesided, inverse=g.one(0, 1) * (1 - onesided))
    need(parts == 1 and length > 2)
    n = g.const(g.r.randint(3, min(length, 64)))
    window = g.op(g.one("Hann", "Hamming", "Blackman") + "Window", n, periodic=g.one(0, 1))
    return g.op("STFT", x, g.const(g.one(5, 16)), window, n, onesided=onesided)


@recipe(1)
def loss(g, x):
    shape = g.shape(tame(g, x))
    need(len(shape) > 1)
    labels = indices(g, g.np.integers(0, shape[1], [shape[0], *shape[2:]]))
    kind = g.one("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    return g.op(kind, x, labels, reduction=g.one("none", "sum"), ignore_index=0)


@recipe(2)
def stateful(g, x):
    """ONNX Runtime runs these as the functions that define them."""
    need(g.opset >= 28)
    x = with_rank(g, tame(g, x), 3)
    batch, length, size = g.shape(x)
    kind = g.one("SwiGLU", "CausalConvWithState", "LinearAttention")
    if kind == "SwiGLU":
        return g.op(kind, x, g.operand(x, g.shape(x)), alpha=g.one(1.0, 1.7))
    if kind == "CausalConvWithState":
        shapes = [length, 1, 3], [length], [batch, length, 2]
        inputs = [g.operand(x, shape) for shape in shapes]
        return g.one(*g.op(kind, x, *inputs, activation=g.one("none", "silu"), outputs=2))
    heads = divisor(g, size)
    inputs = [g.operand(x, g.shape(x), 0.3) for _ in range(2)]
    attributes = {"q_num_heads": heads, "kv_num_heads": heads, "update_rule": "linear"}
    return g.one(*g.op(kind, x, *inputs, outputs=2, **attributes))


@recipe(1)
def mel(g, x):
    need(g.shape(tame(g, x)) and g.shape(x)[-1] > 2)
    sizes = [g.const(n) for n in (g.one(1, 4, 20), 2 * g.shape(x)[-1] - 2, 8000)]
    edges = [g.const(hertz, F32) for hertz in (g.one(0, 130), g.one(3000, 3900))]
    return g.op("MatMul", x, g.op("MelWeightMatrix", *sizes, *edges))
