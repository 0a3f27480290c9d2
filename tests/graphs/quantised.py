"""Recipes in eight bits."""

import math

import numpy as np
from builder import recipe
from graph import F32, I8, I32, U8, largest, need
from products import conv_weight
from reductions import pooling


def round_trip(g, x, dtype):
    """The tensor after QuantizeLinear and DequantizeLinear, and its step."""
    need(g.dtype(x) == F32 and g.values[x].size)
    step = np.float32((largest(g.values[x]) + 0.1) / g.one(60, 127, 250))
    limits = np.iinfo(dtype)
    point = g.one(0, limits.min, (limits.min + limits.max + 1) // 2 + g.one(0, -9, 30))
    parameters = g.const(step, F32), g.const(point, dtype)
    quantised = g.op("QuantizeLinear", x, *parameters)
    return g.op("DequantizeLinear", quantised, *parameters), step


def quantised_weight(g, shape, axis, depth):
    dtype = g.one(I8, I8, U8)
    limits, middle = np.iinfo(dtype), 128 * (dtype == U8)
    each = [shape[axis]] if g.opset >= 13 and g.chance(0.6) else []
    steps = np.array(g.np.uniform(0.5, 1.5, each) / 70 / depth**0.5, F32)
    points = middle + g.one(0, 0, 3, 1) * g.one(np.ones(each), g.np.integers(-4, 5, each))
    values = g.const(g.np.integers(limits.min, limits.max + 1, shape), dtype)
    inputs = values, g.const(steps, F32), g.const(points, dtype)
    return g.op("DequantizeLinear", *inputs, **({"axis": axis} if each else {})), steps


@recipe(6)
def qdq(g, x):
    dtype, shape = g.one(U8, I8), g.shape(x)
    data, step = round_trip(g, x, dtype)
    need(len(shape) > 1)
    if len(shape) > 2 and g.chance(0.7):
        size, attributes = conv_weight(g, x)
        kind, axis, n = "Conv", g.slip(0, 1), size[0]
    else:
        kind, n = (
            "Gemm" if len(shape) == 2 and g.chance(0.6) else "MatMul",
            g.extent() or 1,
        )
        turned = kind == "Gemm" and g.chance(0.5)
        size, attributes = ([n, shape[-1]], {"transB": 1}) if turned else ([shape[-1], n], {})
        axis = g.slip(g.one(0, -2) if turned else g.one(1, -1), 0, 1)
    weight, steps = quantised_weight(g, size, axis, math.prod(size) / n)
    bias = g.one([], [g.const(g.data([n], F32), F32)])
    if steps.size in (1, n) and g.chance(0.5):
        sums = g.const(g.np.integers(-3000, 3000, n), I32)
        along = {"axis": 0} if steps.ndim else {}
        bias = [g.op("DequantizeLinear", sums, g.const(steps * step, F32), **along)]
    y = g.op(kind, data, weight, *(bias if kind != "MatMul" else []), **attributes)
    if kind == "MatMul" and bias:
        y = g.either_way("Add", y, bias[0])
    if g.chance(0.4):
        y = (
            g.op("Relu", y)
            if g.chance(0.5)
            else g.op("Clip", y, *(g.like(y, bound) for bound in (0, 6)))
        )
    return round_trip(g, y, g.slip(dtype, U8, I8))[0] if g.chance(0.7) else y


@recipe(1)
def dynamic_quantise(g, x):
    need(len(g.shape(x)) > 1 and g.values[x].size and g.dtype(x) == F32)
    quantised, step, point = g.op("DynamicQuantizeLinear", x, outputs=3)
    n = g.extent() or 1
    weight = g.const(g.np.integers(0, 256, [g.shape(x)[-1], n]), U8)
    points = g.const(g.np.integers(120, 136, g.one([], [n])), U8)
    sums = g.cast_to(g.op("MatMulInteger", quantised, weight, point, points), F32)
    return g.op("Mul", sums, g.op("Mul", step, g.const(0.005, F32)))


@recipe(1)
def integer_conv(g, x):
    need(g.dtype(x) == F32)
    shape, attributes = conv_weight(g, x)
    data = g.op(
        "QuantizeLinear", x, g.const((largest(g.values[x]) + 0.1) / 127, F32), g.const(128, U8)
    )
    weight = g.const(g.np.integers(0, 256, shape), U8)
    return g.op(
        "ConvInteger", data, weight, g.const(128, U8), g.const(g.one(128, 120), U8), **attributes
    )


@recipe(4)
def between_bytes(g, x):
    """What a quantiser makes of the operators between two layers."""
    dtype = g.one(U8, I8)
    a = round_trip(g, x, dtype)[0]
    kind = g.one("pool", "activation", "gate", "pair")
    if kind == "pool":
        y = pooling(g, a)
        if g.chance(0.7):
            parameters = g.maker(a).proto.input[1:]
            return g.op("DequantizeLinear", g.op("QuantizeLinear", y, *parameters), *parameters)
    elif kind == "pair":
        other = round_trip(g, g.operand(x, g.broadcastable(x)), g.slip(dtype, U8, I8))[0]
        y = g.either_way(g.one("Add", "Add", "Sub", "Mul"), a, other)
    else:
        y = g.op(g.one("Sigmoid", "HardSigmoid", "Tanh", "Softplus", "LeakyRelu"), a)
        y = g.op("Mul", a, round_trip(g, y, dtype)[0]) if kind == "gate" else y
    return round_trip(g, y, g.slip(dtype, U8, I8))[0]
