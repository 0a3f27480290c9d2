"""Recipes in which the data decides a size, or in which one is worked out from a shape."""

import numpy as np
from builder import recipe
from graph import F32, I32, I64, need


def settled(g, x):
    """A new input like x. What rounding may move cannot decide a size."""
    need(g.values[x].size)
    return g.input(np.round(g.data(g.shape(x), F32) * g.one(1, 3)).astype(F32))


def count(g, most):
    """From 0 to `most`, as only a run gives it. The bound is derived from the clamp."""
    given = g.input(np.array([g.r.randint(-1, most + 1)], I64))
    return g.op("Min", g.op("Max", given, g.const([0])), g.const([most]))


def extent(g, x, axis):
    return g.op("Gather", g.op("Shape", x), g.const([axis]))


@recipe(2)
def non_zero(g, x):
    need(g.shape(x))
    places = g.op("NonZero", g.op("Greater", settled(g, x), g.const(g.one(-9, 0, 1, 9), F32)))
    return g.op("GatherND", x, g.op("Transpose", places)) if g.chance(0.7) else places


@recipe(2)
def keep_some(g, x):
    axis = g.axis(x)
    need(g.values[x].size)
    is_kept = g.input(g.np.random(g.shape(x)[axis]) < g.one(0.1, 0.5, 1))
    return g.op("Compress", x, is_kept, axis=axis)


@recipe(1)
def unique(g, x):
    axis = {"axis": g.axis(x)} if g.chance(0.4) else {}
    need(not axis or g.values[x].size // max(g.shape(x)[axis["axis"]], 1) < 20)
    return g.one(*g.op("Unique", settled(g, x), sorted=g.one(0, 1), outputs=4, **axis))


@recipe(1)
def suppress(g, x):
    images, classes, boxes = g.one(1, 1, 2), g.one(1, 2, 3), g.extent() or 1
    corners = g.input(g.np.random((images, boxes, 4), F32))
    scores = g.input(g.np.random((images, classes, boxes), F32))
    most = g.one(g.const([g.one(1, 3, 2**62)]), count(g, 5))
    limits = [g.const([g.one(0.05, 0.3, 0.7)], F32), g.const([g.one(0, 0.5, 2)], F32)]
    kind = {"center_point_box": g.one(0, 1)}
    chosen = g.op("NonMaxSuppression", corners, scores, most, *limits[: g.one(1, 2, 2)], **kind)
    return g.op("GatherND", scores, chosen) if g.chance(0.5) else chosen


@recipe(2)
def computed_count(g, x):
    axis = g.axis(x)
    need(g.values[x].size and g.dtype(x).kind != "b")
    n, kind = count(g, g.shape(x)[axis]), g.one("TopK", "Slice", "Slice", "Tile")
    if kind == "TopK":
        return g.op(kind, x, n, axis=axis, largest=g.one(0, 1), outputs=2)[0]
    if kind == "Slice":
        ends = g.one((g.const([0]), n), (n, g.const([2**62])), (count(g, 2), n))
        return g.op(kind, x, *ends, g.const([axis]))
    return g.op(kind, x, g.op("Concat", count(g, 2), g.const([1] * (len(g.shape(x)) - 1)), axis=0))


@recipe(3)
def from_shape(g, x):
    axis = g.axis(x) % len(g.shape(x))
    n, kind = extent(g, x, axis), g.one("Range", "Slice", "ConstantOfShape", "mean", "Pad")
    if kind == "Range":
        length = g.op("Reshape", g.op("Add", n, g.const([g.one(0, 0, -1)])), g.const([]))
        places = g.op("Range", g.const(0), length, g.const(g.one(1, 2, 3)))
        return g.op("Gather", x, g.cast_to(places, g.one(I32, I64)), axis=axis)
    if kind == "Slice":
        half = g.op("Div", g.op("Add", n, g.const([g.one(0, 1)])), g.const([g.one(2, 3)]))
        return g.op(kind, x, *g.one((g.const([0]), half), (half, n)), g.const([axis]))
    if kind == "ConstantOfShape":
        return g.op("Concat", x, g.cast_to(g.op(kind, g.op("Shape", x)), g.dtype(x)), axis=axis)
    if kind == "mean":
        return g.op("Div", g.real(x), g.cast_to(g.op("Add", n, g.const([1])), g.dtype(x)))
    rank = len(g.shape(x))
    need(g.values[x].size)
    to_whole = g.op("Mod", g.op("Neg", n), g.const([g.one(2, 4, 7)]))
    before, after = g.const([0] * (rank + axis)), g.const([0] * (rank - axis - 1))
    return g.op(kind, x, g.op("Concat", before, to_whole, after, axis=0))
