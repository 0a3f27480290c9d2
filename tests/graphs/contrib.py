"""Recipes of the operators that ONNX Runtime's optimiser and quantiser save."""

import math

import numpy as np
from builder import recipe
from graph import F32, I8, I32, U8, largest, need, words
from indexing import indices
from layers import divisor, tame, with_rank
from products import conv_weight

MS = "com.microsoft::"


@recipe(2)
def fused_conv(g, x):
    shape, attributes = conv_weight(g, tame(g, x))
    name, parameters = g.one(
        ("Relu", 0), ("Tanh", 0), ("LeakyRelu", 1), ("Clip", 2), ("HardSigmoid", 2)
    )
    attributes.update({"activation_params": [0.1, 0.6][:parameters]} if parameters else {})
    inputs = x, g.operand(x, shape, math.prod(shape[1:]) ** -0.5), g.operand(x, shape[:1])
    y = g.op(MS + "FusedConv", *inputs, activation=name, **attributes)
    return g.op(MS + "FusedConv", *inputs, y, activation=name, **attributes) if g.chance(0.3) else y


@recipe(2)
def fused_product(g, x):
    shape, n = g.shape(tame(g, x)), g.extent() or 1
    need(len(shape) > 1)
    turn_a, turn_b = g.one(0, 1), g.one(0, 1)
    k = shape[-1 - turn_a]
    weight = g.operand(x, [n, k] if turn_b else [k, n], k**-0.5)
    attributes = {"transA": turn_a, "transB": turn_b, "alpha": g.one(1.0, 0.25)}
    if len(shape) > 2 or g.chance(0.5):
        return g.op(MS + "FusedMatMul", x, weight, **attributes)
    attributes.update(activation="LeakyRelu", activation_alpha=0.2)
    return g.op(MS + "FusedGemm", x, weight, g.operand(x, [n]), **attributes)


@recipe(2)
def gelus(g, x):
    need(g.shape(tame(g, x)))
    kind = g.one(*words("Gelu BiasGelu FastGelu QuickGelu Swish"))
    has_bias = kind == "BiasGelu" or (kind == "FastGelu" and g.chance(0.5))
    return g.op(MS * (kind != "Swish") + kind, x, *[g.operand(x, g.shape(x)[-1:])] * has_bias)


@recipe(2)
def skip_norm(g, x):
    x = with_rank(g, tame(g, x), 3)
    batch, length, size = g.shape(x)
    need(size > 7)
    vectors = [g.operand(x, [size]) for _ in range(3)]
    if g.chance(0.3):
        ids = [indices(g, g.np.integers(0, 4, [batch, length]), I32) for _ in range(2)]
        tables = [g.operand(x, [rows, size]) for rows in (4, length, 4)]
        y = g.op(MS + "EmbedLayerNormalization", *ids, *tables, *vectors[:2], outputs=2)[0]
        return g.op("Add", x, y)
    kind, count = g.one(("Skip", g.one(1, 2, 3)), ("SkipSimplified", g.one(1, 2)))
    skip = g.operand(x, g.shape(x))
    return g.op(f"{MS}{kind}LayerNormalization", x, skip, *vectors[:count], epsilon=1e-3)


@recipe(3)
def fused_attention(g, x):
    x = with_rank(g, tame(g, x), 3)
    batch, length, size = g.shape(x)
    heads, past = divisor(g, size), g.one(0, 0, 2)
    keys = past + length
    keeps = (g.np.random([batch, keys]) < 0.7) | (np.arange(keys) == 0)
    mask = g.one("", indices(g, keeps, I32), indices(g, g.np.integers(1, keys + 1, batch), I32))
    bias = g.one("", g.operand(x, [1, heads, length, keys]))
    state = [batch, heads, past, size // heads]
    attributes = {"num_heads": heads, "unidirectional": g.one(0, 1)}
    if g.chance(0.5):
        weights = g.operand(x, [size, 3 * size], size**-0.5), g.operand(x, [3 * size])
        last = [g.operand(x, [2, *state])] if past else ["", bias]
        return g.one(*g.op(MS + "Attention", x, *weights, mask, *last, outputs=2, **attributes))
    inputs = [x, g.operand(x, g.shape(x)), g.operand(x, g.shape(x))]
    inputs += [g.one("", g.operand(x, [3 * size])), mask, bias]
    inputs += [g.operand(x, state) for _ in range(2 * (past > 0))]
    return g.op(MS + "MultiHeadAttention", *inputs, outputs=3, **attributes)[0]


@recipe(3)
def grouped_attention(g, x):
    x = with_rank(g, tame(g, x), 3)
    batch, length, width = g.shape(x)
    shared, size, past = g.one(1, 2), g.one(8, 16, 32), g.one(0, 0, 3, 20)
    need(batch == 1 or length == 1 or past == 0)
    heads, total = shared * g.one(1, 2, 3, 7), past + length

    def projected(count):
        return g.op("MatMul", x, g.operand(x, [width, count * size], width**-0.5))

    inputs = [projected(heads + 2 * shared), "", ""]
    inputs = g.one(inputs, [projected(count) for count in (heads, shared, shared)])
    inputs += [g.operand(x, [batch, shared, past, size]) for _ in "kv"]
    inputs += [indices(g, np.full(batch, total - 1), I32), g.const(total, I32)]
    attributes = {"local_window_size": g.one(-1, -1, 1, 5), "softcap": g.one(0.0, 0.0, 2.0)}
    if size > 8 and g.chance(0.7):
        angles = g.np.uniform(0, 6, [total + 2, g.one(8, size // 2)])
        inputs += [g.like(x, np.cos(angles)), g.like(x, np.sin(angles))]
        attributes.update(do_rotary=1, rotary_interleaved=g.one(0, 1))
    attributes.update(num_heads=heads, kv_num_heads=shared)
    return g.one(*g.op(MS + "GroupQueryAttention", *inputs, outputs=3, **attributes))


def quantised(g, x, dtype):
    """The bytes, their scale and their zero point."""
    step = g.const((largest(g.values[x]) + 0.1) / g.r.uniform(60, 120), F32)
    point = g.const(g.one(0, -9, 30) + 128 * (dtype == U8), dtype)
    return g.op("QuantizeLinear", x, step, point), step, point


@recipe(4)
def qlinear(g, x):
    dtype, shape = g.one(U8, I8), g.shape(tame(g, x))
    need(shape)
    a, b = quantised(g, x, dtype), quantised(g, g.operand(x, shape), dtype)
    out = g.const(g.r.uniform(0.01, 0.06), F32), g.const(128 * (dtype == U8), dtype)
    window = {"kernel_shape": [2] * (len(shape) - 2), "pads": [1, 0] * (len(shape) - 2)}
    kind, inputs, attributes = g.one(
        ("Add", (*a, *b, *out), {}),
        ("Mul", (*a, *b, *out), {}),
        ("Sigmoid", (*a, *out), {}),
        ("LeakyRelu", (*a, *out), {"alpha": 0.2}),
        ("Concat", (*out, *a, *b), {"axis": g.axis(x)}),
        ("GlobalAveragePool", (*a, *out), {"channels_last": g.one(0, 1)}),
        ("AveragePool", (*a, *out), window),
        ("Where", (indices(g, g.np.random(shape) < 0.5, bool), *a, *b, *out), {}),
    )
    need(not kind.endswith("Pool") or (len(shape) > 2 and min(shape[2:]) > 1))
    return g.op("DequantizeLinear", g.op(f"{MS}QLinear{kind}", *inputs, **attributes), *out)


@recipe(3)
def quantised_product(g, x):
    x = with_rank(g, tame(g, x), 2)
    k, n = g.shape(x)[1], g.extent() or 1
    # Small enough for ONNX Runtime's sums of pairs not to saturate.
    weight = g.const(g.np.integers(-60, 60, [k, n]), I8)
    each = g.one([], [n])
    scale = g.const(g.np.uniform(0.5, 1.5, each) / 40 / k**0.5, F32)
    point, bias = g.const(np.full(each, g.one(0, 0, 3)), I8), g.operand(x, [n])
    if g.chance(0.3):
        return g.op(MS + "DynamicQuantizeMatMul", x, weight, scale, point, bias)
    data, step, zero = quantised(g, x, U8)
    if g.chance(0.4):
        return g.op(MS + "MatMulIntegerToFloat", data, weight, step, scale, zero, point, bias)
    inputs = data, step, zero, weight, scale, point, g.const(g.np.integers(-99, 99, n), I32)
    if g.chance(0.3):
        return g.op(MS + "QGemm", *inputs, alpha=0.5)
    out = g.const(0.03, F32), g.const(120, U8)
    return g.op("DequantizeLinear", g.op(MS + "QGemm", *inputs, *out), *out)


@recipe(2)
def channels_last(g, x):
    shape = g.shape(tame(g, x))
    need(len(shape) == 4 and min(shape[1:3]) > 1)
    a, out = quantised(g, x, U8), (g.const(0.05, F32), g.const(128, U8))
    if g.chance(0.5):
        return g.op("DequantizeLinear", g.op(MS + "NhwcMaxPool", a[0], kernel_shape=[2, 2]), *out)
    weight = g.const(g.np.integers(0, 255, [g.one(1, 5), shape[3], 2, 1]), U8)
    inputs = *a, weight, g.const(0.01 / shape[3] ** 0.5, F32), g.const(127, U8), *out
    return g.op("DequantizeLinear", g.op(MS + "QLinearConv", *inputs, channels_last=1), *out)


@recipe(2)
def quantised_layer(g, x):
    x = with_rank(g, tame(g, x), 3)
    size, kind = g.shape(x)[2], g.one("softmax", "attention", "lstm")
    if kind == "softmax":
        out = g.const(1 / 256, F32), g.const(0, U8)
        inputs, attributes = quantised(g, x, U8), {"axis": g.axis(x), "opset": g.one(11, 13)}
        return g.op(
            "DequantizeLinear", g.op(MS + "QLinearSoftmax", *inputs, *out, **attributes), *out
        )

    def weight(*shape):
        return g.const(g.np.integers(0, 255, shape), U8)

    if kind == "attention":
        data, step, zero = quantised(g, x, U8)
        inputs = data, weight(size, 3 * size), g.operand(x, [3 * size]), step
        inputs += g.const(0.01 / size**0.5, F32), "", zero, g.const(127, U8)
        return g.op(MS + "QAttention", *inputs, num_heads=divisor(g, size))
    need(g.shape(x)[0] == 1)  # From then on, a tie that falls otherwise changes all that follows.
    first = [g.operand(x, [2, g.shape(x)[1], 3]) for _ in range(2)]
    inputs = x, weight(2, size, 12), weight(2, 3, 12), g.operand(x, [2, 24]), "", *first, ""
    inputs += (g.const([0.002, 0.003], F32), g.const([127, 120], U8)) * 2
    return g.op(MS + "DynamicQuantizeLSTM", *inputs, hidden_size=3, direction="bidirectional")
