"""Recipes for matrix products and convolutions, with what follows them."""

import math

from builder import recipe
from elements import repeat
from graph import is_real, largest, need, words
from reductions import batch_norm, gelu, window


def epilogue(g, y):
    for _ in range(g.one(0, 1, 2, 3, 4)):
        step = g.one(*words("bias bias residual scale Relu relu6 Sigmoid Tanh silu gelu"))
        if step in ("bias", "residual"):
            shape = g.shape(y) if step == "residual" else g.broadcastable(y, False)
            y = g.either_way("Add", y, g.operand(y, shape))
        elif step == "scale":
            y = g.op(g.one("Mul", "Div"), g.real(y), g.like(y, g.one(0.125, 3, -2)))
        elif step == "relu6":
            y = g.op("Clip", y, g.like(y, 0), g.like(y, g.one(6, 6, 5)))
        elif step == "silu":
            y = g.either_way("Mul", y, g.op("Sigmoid", y))
        else:
            y = gelu(g, y) if step == "gelu" else g.op(step, y)
        if g.chance(0.15):
            y = repeat(g, y)
    return y


@recipe(7)
def matmul(g, x):
    shape, n = g.shape(x), g.extent()
    need(shape and (is_real(g.values[x]) or largest(g.values[x]) < 1000))
    batch = [g.one(1, m) if m != 1 else g.one(1, 3) for m in shape[:-2]]
    batch = g.one([], [], batch, batch[1:], [2, *batch])
    if len(shape) > 1 and g.chance(0.25):
        k = shape[-2]
        left = g.operand(x, g.one([k], [*batch, n, k], [*batch, n, k]), (k + 1) ** -0.5)
        return epilogue(g, g.op("MatMul", left, x))
    k = shape[-1]
    right = g.operand(x, [k] if g.chance(0.1) else [*batch, k, n], (k + 1) ** -0.5)
    y = g.op("MatMul", x, right)
    return batch_norm(g, y) if g.chance(0.1) else epilogue(g, y)


@recipe(3)
def gemm(g, x):
    if len(g.shape(g.real(x))) != 2:
        x = g.op("Flatten", x, axis=g.axis(x))
    if g.chance(0.3):
        x = g.op("Transpose", x, perm=g.one([1, 0], [0, 1]))
    turn_a, turn_b, n = g.one(0, 1), g.one(0, 1), g.extent()
    m, k = g.shape(x)[:: -1 if turn_a else 1]
    need(k > 0)
    weight = g.operand(x, [n, k] if turn_b else [k, n], k**-0.5)
    bias = [g.operand(x, g.one([n], [n], [1, n], [m, 1], [m, n], [1], []))]
    y = g.op(
        "Gemm", x, weight, *g.one(bias, bias, []), transA=turn_a, transB=turn_b,
        alpha=g.one(1.0, 1.0, 0.5, -2.0), beta=g.one(1.0, 1.0, 0.0, 0.25),
    )  # fmt: skip
    return batch_norm(g, y) if g.chance(0.3) else epilogue(g, y)


def conv_weight(g, x):
    """Its shape, and the Conv's attributes."""
    need(len(g.shape(x)) > 2)
    c = g.shape(x)[1]
    plain = c >= 16 and g.chance(0.6)
    kernel, attributes = window(g, x, plain)
    groups = 1 if plain else g.one(1, 1, c, *(d for d in (2, 3, 4) if c % d == 0))
    n = g.one(c, 16, 35, 48) if plain else groups * g.one(1, 1, 2, 3, 8, 17)
    if attributes.get("auto_pad", "").startswith("SAME"):  # ONNX Runtime would crop the image.
        need(all(k >= stride for k, stride in zip(kernel, attributes["strides"], strict=False)))
    return [n, c // groups, *kernel], {**attributes, "group": groups}


@recipe(9)
def conv(g, x):
    rank = len(g.shape(g.real(x)))
    if rank > 2 and g.chance(0.15):
        sides = [[0, 0, *(g.one(0, 1, 2) for _ in range(rank - 2))] for _ in range(2)]
        x = g.op("Pad", x, g.const(sides[0] + sides[1]), g.like(x, g.one(0, 0, 1)))
    shape, attributes = conv_weight(g, x)
    weight = g.operand(x, shape, math.prod(shape[1:]) ** -0.5)
    y = g.op("Conv", x, weight, *g.one([], [g.operand(x, shape[:1])]), **attributes)
    return epilogue(g, batch_norm(g, y) if g.chance(0.25) else y)
