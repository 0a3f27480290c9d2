"""Recipes that work element by element."""

import numpy as np
from builder import recipe
from graph import F16, F32, F64, I8, I32, I64, U8, is_real, largest, need, words


@recipe(5)
def unary(g, x):
    kind = g.one(
        *words("""Abs Neg Relu Relu Sigmoid Tanh Erf Exp Softplus Softsign Elu Selu
        Celu LeakyRelu HardSigmoid HardSwish Mish Gelu Floor Ceil Round Sign Sin Cos Atan Asinh
        Identity Dropout ThresholdedRelu Shrink Sqrt Log Reciprocal Clip Pow PRelu Sinh Cosh
        Tan Asin Acos Atanh Acosh""")
    )
    if kind in ("Sqrt", "Log", "Reciprocal"):
        x = g.op("Add", g.op("Abs", g.real(x)), g.like(x, 0.25))
    if kind in ("Asin", "Acos", "Atanh", "Tan"):
        x = g.op("Mul", g.op("Softsign", x), g.like(x, 0.9))
    if kind == "Acosh":
        x = g.op("Add", g.op("Abs", x), g.like(x, 1.25))
    if kind in ("Sin", "Cos", "Exp", "Shrink"):  # ONNX Runtime shrinks integers as floats.
        need(largest(g.values[x]) < 50)
    if kind == "Clip":
        bounds = g.one((0, 6), (0, 6), (-1, 1), (None, 1), (0, None), (2, 1))
        return g.op(kind, x, *("" if bound is None else g.like(x, bound) for bound in bounds))
    if kind == "Pow":
        need(largest(g.values[x]) < 100)
        if is_real(g.values[x]) and g.chance(0.5):
            base = g.op("Add", g.op("Abs", x), g.like(x, 0.25))
            exponents = (
                g.like(x, g.one(0.5, -0.5, -1, 0.75, 1.7, 9)),
                g.operand(x, g.broadcastable(x)),
            )
            return g.op(kind, base, g.one(*exponents))
        return g.op(kind, x, g.like(x, g.one(0, 1, 2, 3)))
    if kind == "PRelu":
        return g.op(kind, x, g.operand(x, g.broadcastable(x, False)))
    return g.op(kind, x)


@recipe(6)
def binary(g, x):
    kind = g.one(*words("Add Add Sub Mul Mul Div Max Min Sum Mean Mod"))
    y = g.operand(x, g.broadcastable(x))
    if not is_real(g.values[x]):
        need(largest(g.values[x]) * largest(g.values[y]) < np.iinfo(I64).max / 4)
    if kind in ("Div", "Mod"):
        need(kind == "Div" or not is_real(g.values[x]))
        divisors = g.np.choice([-7, -3, -1, 1, 2, 3, 4, 41], g.shape(y))
        y = g.one(g.input, lambda d: g.like(x, d))(np.array(divisors, g.dtype(x)))
        return g.op(kind, x, y, **({"fmod": g.one(0, 1)} if kind == "Mod" else {}))
    if kind in ("Max", "Min", "Sum", "Mean") and g.chance(0.5):
        return g.op(kind, x, y, g.operand(x, g.broadcastable(x, False)))
    return g.either_way(kind, x, y)


@recipe(2)
def select(g, x):
    kind = g.one(*words("Less Greater Equal LessOrEqual GreaterOrEqual IsNaN IsInf"))
    others = [] if kind.startswith("Is") else [g.operand(x, g.broadcastable(x))]
    condition = g.op(kind, x, *others)
    if g.chance(0.4):
        mask = g.operand(condition, g.broadcastable(condition))
        condition = g.op(g.one("And", "Or", "Xor"), g.op("Not", condition), mask)
    if g.chance(0.2):
        return g.cast_to(condition, g.dtype(x))
    return g.op("Where", condition, *g.r.sample([x, g.operand(x, g.broadcastable(x))], 2))


@recipe(2)
def cast(g, x):
    to = g.one(F32, F32, F32, F32, F16, F64, I64, I32, I8, U8)
    if is_real(g.values[x]) and to.kind != "f":
        limits = np.iinfo(to)
        need(np.all((g.values[x] > limits.min + 1) & (g.values[x] < limits.max - 1)))
    need(to != F16 or largest(g.values[x]) < 1e4)
    return g.cast_to(x, to)


@recipe(1)
def bitwise(g, x):
    y = g.op(g.one("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, g.operand(x, g.broadcastable(x)))
    return g.op("BitwiseNot", y) if g.chance(0.3) else y


@recipe(4)
def repeat(g, x):
    """The node that made x once more, on its own result."""
    node = g.maker(x)
    return g.again(node, x, *node.proto.input[1:])


@recipe(2)
def share(g, x):
    """Two readers of x, or x beside its twin."""
    if g.chance(0.5):
        node = g.maker(x)
        return g.op(g.one("Add", "Mul", "Max"), x, g.again(node, *node.proto.input))
    return g.op(g.one("Add", "Mul", "Max"), unary(g, x), g.one(x, unary(g, x)))
