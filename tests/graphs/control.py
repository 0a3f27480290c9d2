"""Recipes for branches, loops and sequences, whose bodies read the tensors around them."""

import itertools

import numpy as np
from builder import recipe
from graph import I64, declare_rank, need
from indexing import indices
from layers import tame
from onnx import ValueInfoProto, helper, numpy_helper


class Body:
    """A subgraph, of steps that keep a tensor's shape and keep it small."""

    numbers = itertools.count()

    def __init__(self, g):
        self.g, self.nodes, self.inputs = g, [], []

    def name(self):
        return f"inner{next(self.numbers)}"

    def input(self, like):
        self.inputs.append(declare_rank(self.name(), np.asarray(like)))
        return self.inputs[-1].name

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [self.name()], **attributes))
        return self.nodes[-1].output[0]

    def const(self, value):
        return self.op("Constant", value=numpy_helper.from_array(np.array(value)))

    def step(self, x, like, depth=0):
        """`like` is a tensor outside that has the shape of x."""
        g, shape = self.g, self.g.shape(like)
        kind = g.one("Add", "Mul", "MatMul", "Softmax", "invariant", "If", "Loop")
        if kind == "MatMul" and shape:
            x = self.op(kind, x, g.operand(like, shape[-1:] * 2, 0.5 / shape[-1] ** 0.5))
        elif kind == "Softmax" and shape:
            x = self.op(kind, x, axis=-1)
        elif kind == "If" and depth < 2:
            x = self.op(kind, condition(g), **branches(g, x, like, depth + 1))
        elif kind == "Loop" and depth < 2:
            body = loop_body(g, like, depth + 1)[0].finish()
            x = self.op(kind, indices(g, g.one(0, 1, 3)), "", x, body=body)
        elif kind == "invariant":
            x = self.op("Sub", x, self.op("Sigmoid", like))
        else:
            x = self.op("Add" if kind != "Mul" else kind, x, g.operand(like, shape, 0.5))
        return self.op(g.one("Tanh", "Softsign"), x)

    def finish(self, *more):
        outputs = [ValueInfoProto(name=self.op("Identity", x)) for x in (*self.outputs, *more)]
        return helper.make_graph(self.nodes, self.name(), self.inputs, outputs)


def condition(g):
    return indices(g, g.chance(0.5), bool)


def branches(g, x, like, depth):
    graphs = {}
    for name in ("then_branch", "else_branch"):
        body = Body(g)
        body.outputs = [body.step(x, like, depth) if g.chance(0.85) else x]
        graphs[name] = body.finish()
    return graphs


def loop_body(g, x, depth):
    """The body, and the name of its turn's number."""
    body = Body(g)
    number, goes_on, state = (body.input(like) for like in (0, True, g.values[x]))
    body.outputs = [goes_on, body.step(state, x, depth)]
    return body, number


@recipe(3)
def branch(g, x):
    return g.op("If", condition(g), **branches(g, tame(g, x), x, 0))


@recipe(4)
def loop(g, x):
    body, number = loop_body(g, tame(g, x), 0)
    turns, kind = g.one(1, 2, 5), g.one("count", "while", "rows", "growing")
    if kind == "count":
        return g.op("Loop", indices(g, turns - 1), condition(g), x, body=body.finish())
    if kind == "while":
        body.outputs[0] = body.op("Less", number, indices(g, turns))
        return g.op("Loop", "", g.const(True, bool), x, body=body.finish())
    if kind == "growing":
        need(g.shape(x))
        history = body.input(g.values[x])
        body.inputs[-1].type.tensor_type.ClearField("shape")
        longer = body.finish(body.op("Concat", history, body.outputs[1], axis=0))
        return g.op("Loop", g.const(turns), "", x, x, body=longer, outputs=2)[1]
    row = body.op("Gather", g.operand(x, [turns, *g.shape(x)]), number)
    rows = body.finish(body.op("Add", row, body.outputs[1]))
    return g.one(*g.op("Loop", g.const(turns), "", x, body=rows, outputs=2))


@recipe(3)
def scan(g, x):
    axis, body = g.axis(tame(g, x)), Body(g)
    first = g.operand(x, list(g.values[x].take(0, axis).shape))
    state, part = body.input(g.values[first]), body.input(g.values[first])
    body.outputs = [body.step(body.op("Add", state, part), first)] * 2
    attributes = {f"scan_{side}_directions": [g.one(0, 1)] for side in ("input", "output")}
    attributes.update(scan_input_axes=[axis], scan_output_axes=[g.axis(x)], num_scan_inputs=1)
    return g.one(*g.op("Scan", first, x, body=body.finish(), outputs=2, **attributes))


@recipe(2)
def sequence(g, x):
    """Within a branch, since the tensors of a graph here are arrays."""
    axis, body = g.axis(tame(g, x)), Body(g)
    need(g.shape(x)[axis] <= 9)
    size = g.one([], [body.const(np.array(1, I64))])
    items = body.op("SplitToSequence", x, *size, axis=axis, keepdims=g.one(0, 1))
    last = body.op("SequenceAt", items, body.const(np.array(-1, I64)))
    items = body.op("SequenceInsert", items, body.op("Neg", last), body.const(np.array(0, I64)))
    if g.chance(0.5):
        items = body.op("SequenceErase", items)
    if g.chance(0.5):
        each = Body(g)
        each.outputs = [each.op("Abs", each.input(g.values[x]))]
        each.inputs[0].type.tensor_type.ClearField("shape")
        items = body.op("SequenceMap", items, body=each.finish())
    if g.chance(0.3):
        pair = body.op("SequenceConstruct", last, body.op("Cos", last))
        place = body.op("Sub", body.op("SequenceLength", pair), body.const(np.array(1, I64)))
        items = body.op(
            "SequenceInsert", body.op("SequenceEmpty"), body.op("SequenceAt", pair, place)
        )
    body.outputs = [body.op("ConcatFromSequence", items, axis=0, new_axis=1)]
    return g.op("If", condition(g), then_branch=body.finish(), else_branch=body.finish())
