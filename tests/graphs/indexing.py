"""Recipes that take or put elements by index, and running totals."""

import math

import numpy as np
from builder import recipe
from graph import F32, F64, I32, I64, U8, is_real, largest, need


def indices(g, values, dtype=I64):
    """A constant, or an input that only a run gives."""
    values = np.array(values, dtype)
    return g.const(values, dtype) if g.chance(0.5) else g.input(values)


def places(g, shape, extent):
    need(extent > 0)
    return g.np.integers(-extent, extent, shape)


def reduction(g, x):
    kinds = ["none"] * 2 + ["add", "mul"] * (g.opset >= 16) + ["min", "max"] * (g.opset >= 18)
    kind = g.one(*kinds)
    need(kind in ("none", "min", "max") or is_real(g.values[x]) or largest(g.values[x]) < 10)
    return {} if kind == "none" else {"reduction": kind}


@recipe(2)
def gather_nd(g, x):
    shape = g.shape(x)
    need(shape)
    batch = g.r.randrange(len(shape)) if g.opset >= 12 else 0
    extents = shape[batch : g.r.randint(batch + 1, len(shape))]
    outer = shape[:batch] + [g.one(1, 2, 5) for _ in range(g.one(0, 1, 2))]
    tuples = np.stack([places(g, outer, n) for n in extents], -1)
    return g.op("GatherND", x, indices(g, tuples), **({"batch_dims": batch} if batch else {}))


@recipe(3)
def scatter_nd(g, x):
    shape = g.shape(x)
    need(shape and g.values[x].size)
    extents = shape[: g.r.randint(1, len(shape))]
    if g.chance(0.6):  # An assignment to a slice, or nearly.
        ranges = [range(g.r.randrange(n), n, g.one(1, 1, 2, 3))[: g.extent() or 1] for n in extents]
        tuples = np.stack(np.meshgrid(*ranges, indexing="ij"), -1)
        tuples = g.slip(tuples, tuples[::-1], tuples.swapaxes(0, len(extents) - 1))
        attributes = {}
    else:
        attributes, size = reduction(g, x), math.prod(extents)
        chosen = g.np.choice(size, min(size, g.extent()), replace=bool(attributes))
        tuples = np.stack(np.unravel_index(chosen, extents), -1) - g.one(0, np.array(extents))
    updates = g.operand(x, [*tuples.shape[:-1], *shape[len(extents) :]])
    return g.op("ScatterND", x, indices(g, tuples), updates, **attributes)


@recipe(2)
def scatter_elements(g, x):
    axis, attributes = g.axis(x), reduction(g, x)
    need(g.values[x].size)
    shape, extent = [g.r.randint(1, n) for n in g.shape(x)], g.shape(x)[axis]
    whole = [*shape]
    whole[axis] = extent
    distinct = g.np.random(whole).argsort(axis).take(range(shape[axis]), axis)
    at = indices(g, places(g, shape, extent) if attributes else distinct, g.one(I32, I64))
    return g.op("ScatterElements", x, at, g.operand(x, shape), axis=axis, **attributes)


@recipe(1)
def tensor_scatter(g, x):
    shape, mode = g.shape(x), g.one("linear", "circular")
    need(len(shape) > 1 and g.values[x].size)
    axis = g.r.randrange(1, len(shape))
    room, shape[axis] = shape[axis], g.r.randint(1, shape[axis])
    starts = g.np.integers(0, room - shape[axis] + 1 if mode == "linear" else 3 * room, shape[0])
    return g.op("TensorScatter", x, g.operand(x, shape), indices(g, starts), axis=axis, mode=mode)


@recipe(2)
def top_k(g, x):
    axis = g.axis(x)
    need(g.values[x].size and g.dtype(x).kind != "b")
    k = g.const([g.r.randint(1, g.shape(x)[axis])])
    return g.one(*g.op("TopK", x, k, axis=axis, largest=g.one(0, 1), outputs=2))


@recipe(1)
def one_hot(g, x):
    if g.chance(0.4):
        return g.op("Hardmax", g.real(x), axis=g.axis(x))
    need(g.values[x].size)
    labels = g.op("ArgMax", x, axis=g.axis(x), keepdims=0)
    values = g.const([g.one(0, -2), 3], F32)
    return g.op("OneHot", labels, g.const(g.one(1, 4, 9)), values, axis=g.axis(labels, 1))


@recipe(1)
def compress(g, x):
    axis = g.axis(x)
    is_kept = g.const(g.np.random(g.shape(x)[axis]) < 0.6, bool)
    need(g.values[x].size)
    if g.chance(0.5):
        return g.op("Compress", x, is_kept, axis=axis)
    return g.op("Gather", x, g.op("NonZero", is_kept), axis=axis)


@recipe(1)
def reverse_sequence(g, x):
    shape, time = g.shape(x), g.one(0, 1)
    need(len(shape) > 1 and g.values[x].size)
    lengths = indices(g, g.np.integers(0, shape[time] + 1, shape[1 - time]))
    return g.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)


@recipe(2)
def running_total(g, x):
    kind, axis = g.one("CumSum", "CumSum", "CumProd"), g.const(g.axis(x))
    need(g.dtype(x) != I32 or largest(g.values[x]) < 1e6)
    return g.op(kind, x, axis, exclusive=g.one(0, 1), reverse=g.one(0, 1))


@recipe(1)
def unpool(g, x):
    shape = g.shape(g.real(x))
    need(len(shape) in (3, 4, 5) and min(shape[2:]) > 1 and g.values[x].size)
    window = dict.fromkeys(["kernel_shape", "strides"], [2] * (len(shape) - 2))
    if g.chance(0.5):
        window["pads"] = [g.one(0, 1) for _ in range(2 * len(shape) - 4)]
        return g.op("MaxPool", x, **window, storage_order=g.one(0, 1), outputs=2)[1]
    return g.op("MaxUnpool", *g.op("MaxPool", x, **window, outputs=2), g.const(shape), **window)


@recipe(1)
def bits(g, x):
    if g.dtype(x) == F32:
        return g.op("Mod", x, g.like(x, g.one(0.37, -2, 1e-4)), fmod=1)
    need(g.dtype(x) != F64 and not is_real(g.values[x]))
    shifts = g.const(g.np.integers(0, 8, g.broadcastable(x)), U8)
    return g.op("BitShift", g.cast_to(x, U8), shifts, direction=g.one("LEFT", "RIGHT"))


@recipe(1)
def crop_or_pad(g, x):
    if len(g.shape(x)) == 2 and g.chance(0.5):
        return g.op("Add", x, g.op("EyeLike", x, k=g.one(0, 1, -2)))
    if len(g.shape(x)) > 1 and g.chance(0.5):
        return g.op("Trilu", x, indices(g, g.one(0, 1, -2)), upper=g.one(0, 1))
    need(g.values[x].size)
    return g.op("CenterCropPad", x, g.const([g.extent() or 1]), axes=[g.axis(x)])
