"""Recipes that only move elements."""

import numpy as np
from builder import recipe
from graph import F32, I32, I64, need


@recipe(5)
def transpose(g, x):
    rank = len(g.shape(x))
    need(rank > 1)
    return g.op("Transpose", x, perm=g.r.sample(range(rank), rank))


@recipe(5)
def reshape(g, x):
    kind = g.one(*["Reshape"] * 4, "Flatten", "Unsqueeze", "Squeeze", "Shape")
    if kind == "Flatten":
        return g.op(kind, x, axis=g.axis(x))
    if kind == "Unsqueeze":
        return g.with_axes(kind, x, [g.axis(x, 1)])
    if kind == "Squeeze":
        need(1 in g.shape(x))
        return g.with_axes(kind, x, [g.shape(x).index(1)])
    if kind == "Shape":
        length = g.op("Gather", g.op("Shape", x), g.const([g.axis(x)]))
        return g.op("Reshape", x, g.op("Concat", g.const([-1]), length, axis=0))
    size, shape = g.values[x].size, []
    need(size > 0)
    for _ in range(g.r.randint(0, 3)):
        shape.append(g.one(*(d for d in range(1, min(size, 64) + 1) if size % d == 0)))
        size //= shape[-1]
    shape.insert(g.r.randint(0, len(shape)), g.one(size, -1))
    return g.op(kind, x, g.const(shape))


@recipe(4)
def cut(g, x):
    shape = g.shape(x)
    need(shape)
    columns = []
    for axis in g.r.sample(range(len(shape)), g.r.randint(1, min(2, len(shape)))):
        n, step = shape[axis], g.one(1, 1, 1, 2, 3, -1, -1, -2)
        low, high = g.r.randint(0, n // 2), g.one(g.r.randint(n // 2, n), 2**62)
        start, end = (low, high) if step > 0 else (high, g.one(low - n - 1, -(2**62)))
        columns.append((start, end, axis - g.one(0, len(shape)), step))
    return g.op("Slice", x, *(g.const(row) for row in zip(*columns, strict=False)))


@recipe(3)
def concat(g, x):
    axis, parts = g.axis(x), [x]
    for _ in range(g.one(1, 1, 2, 4)):
        shape = g.shape(x)
        shape[axis] = g.one(shape[axis], g.extent())
        parts.append(g.operand(x, shape))
    return g.op("Concat", *g.r.sample(parts, len(parts)), axis=axis)


@recipe(2)
def split(g, x):
    axis = g.axis(x)
    n = g.shape(x)[axis]
    first = g.one(n // 2, g.r.randint(0, n))
    sizes = [first, n - first]
    if g.opset >= 13:
        a, b = g.op("Split", x, g.const(sizes), axis=axis, outputs=2)
    else:
        a, b = g.op("Split", x, split=sizes, axis=axis, outputs=2)
    if 2 * first == n and g.chance(0.6):
        return g.op("Mul", a, g.op("Sigmoid", b))
    return g.one(a, b) if g.chance(0.5) else g.op("Concat", b, a, axis=axis)


@recipe(3)
def pad(g, x):
    shape, mode = g.shape(x), g.one("constant", "constant", "reflect", "edge", "wrap")
    need(shape and g.values[x].size and (mode != "wrap" or g.opset >= 19))
    sizes = [0, 0, 0, 1, 2, 3] + [-1] * (mode == "constant")
    pads = [g.one(*sizes) for _ in shape * 2]
    if mode in ("reflect", "wrap"):
        pads = [min(pad, n - 1) for pad, n in zip(pads, shape * 2, strict=False)]
    need(
        all(
            n + min(a, 0) + min(b, 0) > 0
            for n, a, b in zip(shape, pads, pads[len(shape) :], strict=False)
        )
    )
    value = [g.like(x, g.one(0, 1, 5))] if mode == "constant" and g.chance(0.5) else []
    return g.op("Pad", x, g.const(pads), *value, mode=mode)


@recipe(2)
def gather(g, x):
    axis, kind = g.axis(x), g.one("Gather", "Gather", "GatherElements")
    n = g.shape(x)[axis]
    need(n > 0)
    shape = [g.extent() for _ in range(g.one(0, 1, 1, 2))]
    if kind == "GatherElements":
        shape = [g.one(m, max(m - 1, 1)) for m in g.shape(x)]
    indices = np.array(g.np.integers(-n, n, shape), g.one(I64, I64, I32))
    given = g.input(indices) if g.chance(0.5) else g.const(indices, indices.dtype)
    return g.op(kind, x, given, axis=axis)


@recipe(3)
def spread(g, x):
    kind = g.one("Expand", "Tile", "Trilu", "DepthToSpace", "SpaceToDepth", "Resize", "Resize")
    if kind == "Expand":
        return g.op(kind, x, g.const([g.one(1, 2), *g.broadcastable(x)]))
    if kind == "Tile":
        return g.op(kind, x, g.const([g.one(1, 1, 2, 3) for _ in g.shape(x)]))
    if kind == "Trilu":
        return g.op(kind, x, g.const(g.r.randint(-3, 3)), upper=g.one(0, 1))
    need(len(g.shape(x)) == 4 and g.values[x].size)
    if kind == "DepthToSpace":
        return g.op(kind, x, blocksize=2, mode=g.one("DCR", "CRD"))
    if kind == "SpaceToDepth":
        return g.op(kind, x, blocksize=g.one(2, 3))
    mode = g.one("nearest", "nearest", "linear", "cubic")
    mappings = ["half_pixel", "asymmetric"] + ["align_corners"] * (mode != "nearest")
    attributes = {"mode": mode, "coordinate_transformation_mode": g.one(*mappings)}
    none = g.const([], F32)
    if mode != "nearest" and g.chance(0.5):
        sizes = g.const(g.shape(x)[:2] + [g.one(2, 3, 7, 20) for _ in "hw"])
        return g.op(kind, g.real(x), none, none if g.opset < 13 else "", sizes, **attributes)
    scales = g.const([1, 1, g.one(0.5, 1, 2, 4), g.one(0.5, 2, 2)], F32)
    return g.op(kind, g.real(x), none, scales, **attributes)
