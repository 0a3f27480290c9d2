"""Recipes for reductions, and for the patterns that the rules look for."""

import math

import numpy as np
from builder import recipe
from graph import F32, is_real, largest, need, words


def window(g, x, plain=False):
    """The kernel's shape and the attributes."""
    rank = len(g.shape(x)) - 2
    need(1 <= rank <= 3 and g.values[x].size)
    pads = g.one([1] * 2 * rank, [g.one(0, 0, 1, 2, 3) for _ in range(2 * rank)])
    if plain:
        return [3] * rank, {"pads": pads}
    attributes = {"strides": [g.one(1, 1, 2, 3) for _ in range(rank)]}
    if g.chance(0.2):
        attributes["auto_pad"] = g.one("SAME_UPPER", "SAME_LOWER", "VALID")
    else:
        attributes.update(pads=pads, dilations=[g.one(1, 1, 2, 3) for _ in range(rank)])
    return [g.one(1, 1, 2, 3, 3, 5, 7) for _ in range(rank)], attributes


@recipe(3)
def pooling(g, x):
    kind = g.one(
        *words("MaxPool MaxPool AveragePool AveragePool GlobalAveragePool GlobalMaxPool LpPool")
    )
    kernel, attributes = window(g, x)
    if kind.startswith("Global"):
        return g.op(kind, x)
    attributes.pop("dilations", None)
    attributes.pop("auto_pad", None)
    pads = [
        min(pad, k - 1) for pad, k in zip(attributes.get("pads", [0] * 6), kernel * 2, strict=False)
    ]
    need(all(n >= k for n, k in zip(g.shape(x)[2:], kernel, strict=False)))
    if kind == "LpPool":
        return g.op(kind, x, kernel_shape=kernel, strides=attributes["strides"], p=g.one(1, 2, 3))
    attributes.update(pads=pads, ceil_mode=g.one(0, 0, 1))
    if kind == "AveragePool" and not attributes["ceil_mode"]:
        attributes["count_include_pad"] = g.one(0, 1)
    return g.op(kind, x, kernel_shape=kernel, **attributes)


@recipe(5)
def reduce(g, x):
    kind = g.one(
        *words("""Sum Sum Mean Mean Max Min L1 L2 SumSquare LogSum LogSumExp Prod
        ArgMax ArgMin""")
    )
    rank, keep = len(g.shape(x)), g.one(0, 1, 1)
    need(rank > 0 and (g.values[x].size or kind == "Sum"))
    if kind.startswith("Arg"):
        last = {"select_last_index": g.one(0, 1)} if g.opset >= 12 else {}
        return g.op(kind, x, axis=g.axis(x), keepdims=keep, **last)
    if not is_real(g.values[x]):
        need(kind in ("Sum", "Mean", "Max", "Min", "L1") and largest(g.values[x]) < 3e4)
    if kind == "LogSum":
        x = g.op("Add", g.op("Abs", x), g.like(x, 0.25))
    if kind == "Prod":
        need(g.values[x].size < 30)
    axes = g.r.sample(range(rank), g.one(1, 1, g.r.randint(1, rank)))
    if g.values[x].size:
        axes = [axis - g.one(0, rank) for axis in axes]
    y = g.with_axes("Reduce" + kind, x, axes, keepdims=keep)
    return g.op(g.one("Sub", "Mul"), x, y) if g.chance(0.4) else y


@recipe(3)
def softmax(g, x):
    if g.shape(g.real(x)) and g.chance(0.5):
        keep = g.np.random(g.broadcastable(x, False)) < 0.8
        low = g.one(-np.inf, -np.inf, np.finfo(g.dtype(x)).min)
        if g.chance(0.5):
            x = g.op("Add", x, g.input(np.where(keep, 0, low).astype(g.dtype(x))))
        else:
            x = g.op("Where", g.input(keep), x, g.like(x, low))
    return g.op(g.one("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x))


@recipe(1)
def attention(g, x):
    shape = g.shape(g.real(x))
    need(len(shape) == 3 and shape[2] > 0)
    heads, width = g.one(1, 2, 3), g.one(1, 4, 7, 16)

    def project(perm):
        y = g.op("MatMul", x, g.operand(x, [shape[2], heads * width], shape[2] ** -0.5))
        y = g.op("Reshape", y, g.const([0, 0, heads, width]))
        return g.op("Transpose", y, perm=perm)

    scores = g.op("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    scores = g.op("Div", scores, g.like(x, width**0.5))
    mask = np.triu(np.full((shape[1], shape[1]), -np.inf), 1)
    shares = g.op("Softmax", g.op("Add", scores, g.like(x, mask)), axis=-1)
    y = g.op("Transpose", g.op("MatMul", shares, project([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return g.op("Reshape", y, g.const([0, 0, -1]))


def batch_norm(g, x):
    need(len(g.shape(x)) > 1)
    channels = g.shape(x)[1:2]
    scale, bias, mean = (g.like(x, g.data(channels, F32)) for _ in range(3))
    variance = g.like(x, g.np.uniform(0.2, 2, channels))
    epsilon = g.one(1e-5, 0.1)
    return g.op("BatchNormalization", x, scale, bias, mean, variance, epsilon=epsilon)


@recipe(2)
def normalise(g, x):
    kind, shape = g.one("Layer", "Layer", "Instance", "Batch", "LRN"), g.shape(g.real(x))
    if kind == "Batch":
        return batch_norm(g, x)
    need(g.values[x].size and largest(g.values[x]) < 9)  # ONNX Runtime's variance cancels.
    if kind == "LRN":
        return g.op(kind, x, size=g.one(3, 5), alpha=0.1, beta=g.one(0.75, 0.5, 0.6))
    if kind == "Instance":
        return g.op("InstanceNormalization", x, *(g.operand(x, shape[1:2]) for _ in "ab"))
    axis = g.axis(x)
    need(math.prod(shape[axis:]) > 3)
    parameters = [g.operand(x, shape[axis:]) for _ in range(g.one(1, 2))]
    return g.op("LayerNormalization", x, *parameters, axis=axis)


@recipe(3)
def layer_norm(g, x):
    shape = g.shape(g.real(x))
    need(shape and g.values[x].size)
    count = g.one(1, 1, g.r.randint(1, len(shape)))
    last = [-i - 1 + g.one(0, len(shape)) for i in range(count)]

    def mean(y):
        axes = g.slip(last, [0], [g.axis(x)])
        return g.with_axes("ReduceMean", y, axes, keepdims=g.slip(1, 0))

    def parameter():
        return g.like(x, g.data(g.slip(shape[-count:], g.broadcastable(x)), F32))

    centred = g.op("Sub", *g.slip([x, mean(x)], [mean(x), x]))
    if g.chance(0.5):
        square = g.op("Pow", g.slip(centred, x), g.like(x, g.slip(2, 4, [2])))
    else:
        square = g.op("Mul", centred, centred)
    epsilon = g.like(x, g.slip(1e-3, 0.5, [[[[0.1]]]]))
    deviation = g.op("Sqrt", g.either_way("Add", mean(square), epsilon))
    scaled = g.either_way("Mul", g.op("Div", centred, deviation), parameter())
    return g.either_way("Add", scaled, parameter())


@recipe(2)
def rms_norm(g, x):
    need(g.shape(g.real(x)) and g.values[x].size)
    mean = g.with_axes("ReduceMean", g.op("Pow", x, g.like(x, 2)), [-1])
    return g.op("Div", x, g.op("Sqrt", g.op("Add", mean, g.like(x, 1e-3))))


@recipe(2)
def gelu(g, x):
    root = g.slip(2**0.5, 1.4, 2, [[2**0.5]])
    if g.chance(0.5):
        inner = g.op("Div", g.real(x), g.like(x, root))
    else:
        inner = g.either_way("Mul", g.real(x), g.like(x, 1 / np.array(root)))
    gate = g.op(g.slip("Erf", "Tanh"), inner)
    gate = g.either_way(g.slip("Add", "Sub"), gate, g.like(x, g.slip(1, -1, 1.01)))
    half = g.like(x, g.slip(0.5, 0.51, -0.5, [[[[[0.5]]]]]))
    a, b, c = g.r.sample([g.slip(x, inner), gate, half], 3)
    return g.either_way("Mul", g.op("Mul", a, b), c)
