"""Recipes whose weights are stored narrow."""

import math

from builder import recipe
from graph import F16, F32, I8, U8, need
from onnx import TensorProto, helper
from products import conv_weight

I4, U4 = (helper.tensor_dtype_to_np_dtype(kind) for kind in (TensorProto.INT4, TensorProto.UINT4))


def codes(g, shape, dtype):
    least, end = {I4: (-8, 8), U4: (0, 16), I8: (-128, 128), U8: (0, 256)}[dtype]
    need(math.prod(shape) <= 240_000)
    return g.const(g.np.integers(least, end, shape), dtype)


def scales(g, shape, size, dtype=F32):
    return g.const(g.np.uniform(0.5, 1.5, shape) * g.np.choice([-size, size], shape), dtype)


def width(g):
    """Now and then so large that widening at each run pays."""
    return g.one(g.extent() or 1, g.extent() or 1, 700)


@recipe(3)
def matmul_n_bits(g, x):
    need(g.dtype(x) in (F32, F16) and g.shape(x) and g.values[x].size)
    k, n = g.shape(x)[-1], width(g)
    bits, block = g.one(4, 4, 4, 8, 2), g.one(16, 16, 32, 64, 256)
    blocks = -(-k // block)
    inputs = [
        codes(g, [n, blocks, block * bits // 8], U8),
        scales(g, g.one([n, blocks], [n * blocks]), 2 / 2**bits / k**0.5, g.dtype(x)),
        g.one("", codes(g, [n, -(-blocks * bits // 8)], U8)),
        "",
        g.one("", g.like(x, g.data([n], F32))),
    ]
    # Without VNNI, ONNX Runtime's products of whole bytes saturate.
    level = g.one(0, 1, 4, 4) if bits == 4 else 0
    if bits == 4 and level == 0 and g.chance(0.4):
        inputs[2] = g.like(x, g.np.uniform(6, 9, [n, blocks]))
    sizes = {"K": k, "N": n, "bits": bits, "block_size": block}
    return g.op("com.microsoft::MatMulNBits", x, *inputs, accuracy_level=level, **sizes)


@recipe(2)
def gated_projections(g, x):
    need(g.dtype(x) == F32 and g.shape(x) and g.values[x].size)
    block = g.one(16, 32)

    def project(data, n):
        k = g.shape(data)[-1]
        shape = [n, -(-k // block)]
        weight = codes(g, [*shape, block // 2], U8), scales(g, shape, 0.1 / k**0.5)
        sizes = {"K": k, "N": n, "block_size": block, "accuracy_level": 4}
        y = g.op("com.microsoft::MatMulNBits", data, *weight, **sizes)
        return g.op("Add", y, g.like(x, g.data([n], F32))) if g.chance(0.4) else y

    n = width(g)
    gated = g.op("Mul", g.op(g.one("Relu", "Sigmoid"), project(x, n)), project(x, n))
    return project(gated, width(g)) if g.chance(0.7) else gated


def widened_weight(g, shape, depth):
    if g.chance(0.15):
        return g.cast_to(g.const(g.data(shape, F32) / depth**0.5, F16), F32)
    dtype = g.one(I4, I4, U4, I8, U8) if g.opset >= 21 else g.one(I8, U8)
    axis, each, attributes = g.r.randrange(len(shape)), [], {}
    if g.opset >= 21 and g.chance(0.6):
        block = g.one(16, 32, 32, 512, 2, 7)
        each = [-(-n // block) if i == axis else n for i, n in enumerate(shape)]
        attributes = {"axis": axis, "block_size": block}
    elif g.opset >= 13 and g.chance(0.7):
        each, attributes = [shape[axis]], {"axis": axis}
    inputs = [
        codes(g, shape, dtype),
        scales(g, each, (0.1 if dtype in (I4, U4) else 0.01) / depth**0.5),
    ]
    return g.op("DequantizeLinear", *inputs, *g.one([], [codes(g, each, dtype)]), **attributes)


@recipe(3)
def narrow_weight(g, x):
    need(g.dtype(x) == F32 and g.shape(x) and g.values[x].size)
    k, n = g.shape(x)[-1], width(g)
    if len(g.shape(x)) > 2 and g.chance(0.4):
        shape, attributes = conv_weight(g, x)
        return g.op("Conv", x, widened_weight(g, shape, math.prod(shape[1:]) or 1), **attributes)
    if len(g.shape(x)) == 2 and g.chance(0.5):
        return g.op("Gemm", x, widened_weight(g, [n, k], k), transB=1)
    return g.op("MatMul", x, widened_weight(g, [k, n], k))


@recipe(1)
def tied_embedding(g, x):
    need(g.dtype(x) == F32 and g.shape(x) and g.values[x].size)
    rows, columns = g.one(77, 900), g.shape(x)[-1]
    table = g.const(g.data([rows, columns], F32) / columns**0.5, F32)
    indices = g.input(g.np.integers(-rows, rows, g.shape(x)[:-1]))
    return g.op("MatMul", g.op("Add", x, g.op("Gather", table, indices)), g.op("Transpose", table))


@recipe(1)
def narrow_embedding(g, x):
    need(g.dtype(x) == F32 and g.shape(x) and g.values[x].size)
    rows, columns, block = g.one(5, 900), g.shape(x)[-1], g.one(16, 32)
    indices = g.input(g.np.integers(-rows, rows, g.shape(x)[:-1]))
    if g.chance(0.3):
        return g.op("Add", x, g.op("Gather", widened_weight(g, [rows, columns], 1), indices))
    dtype = g.one(I4, U4, U8)
    bits = g.one(4, 8, 2) if dtype == U8 else 4
    in_byte, blocks = 8 // bits if dtype == U8 else 1, -(-columns // block)
    need(columns % in_byte == 0)
    table = codes(g, [rows, columns // in_byte], dtype)
    inputs = [table, indices, scales(g, [rows, blocks], 1 / 2**bits)]
    inputs += g.one([], [codes(g, [rows, -(-blocks // in_byte)], dtype)])
    kind = "com.microsoft::GatherBlockQuantized"
    return g.op("Add", x, g.op(kind, *inputs, bits=bits, block_size=block))
