"""Makes symbols of a graph's extents, and gives the graph at other values of them."""

import dataclasses
import random

import numpy as np
from graph import Node, Unsuitable, is_real, largest, need, widened, words

# Those of vectors, register tiles and workgroups, and either side of them.
EDGES = [0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65]
MOST_ELEMENTS = 200_000
# ONNX Runtime's results for an empty tensor are beyond dispute only outside these.
NOT_FOR_EMPTY = words("ArgMax ArgMin GatherND Hardmax LogSoftmax Pad Resize Scan Softmax")
# A repeated index would leave their result undefined.
TAKE_DISTINCT_INDICES = words("MaxUnpool ScatterElements ScatterND TensorScatter")


class Symbols:
    """Extents of the inputs that are equal share one symbol, which is named after the extent."""

    def __init__(self, graph, seed):
        self.graph, self.r = graph, random.Random(seed)
        shapes = [graph.values[name].shape for name in graph.inputs()]
        extents = sorted({n for shape in shapes for n in shape if n > 1})
        # One that the graph holds to its value tests only the check of that, so it is rarer.
        chosen = [n for n in extents if self.r.random() < (0.8 if self.may_vary(n) else 0.15)]
        need(chosen)
        self.bounds = {
            n: (self.r.choice([0, 1, 1, n // 2, n]), self.r.choice([n + 1, 2 * n + 3, n + 70]))
            for n in chosen
        }

    def may_vary(self, extent):
        return any(self.resized({extent: other}) for other in (extent + 1, 2 * extent))

    def dims(self):
        return {n: f"n{n}" for n in self.bounds}

    def options(self):
        words = [f"--dim=n{n}={low}..{high}" for n, (low, high) in self.bounds.items()]
        r = random.Random(str(words))
        usual = {n: {r.randint(*each) for _ in "ab"} for n, each in self.bounds.items()}
        return words + [
            f"--usual=n{n}={'/'.join(map(str, sizes))}"
            for n, sizes in usual.items()
            if r.random() < 0.5
        ]

    def draws(self):
        """Values for the symbols: both bounds, and some that lie between."""
        yield {n: low for n, (low, _) in self.bounds.items()}
        yield {n: high for n, (_, high) in self.bounds.items()}
        for _ in range(3):
            yield {
                n: self.r.choice([n, *(edge for edge in EDGES if low <= edge <= high)])
                for n, (low, high) in self.bounds.items()
            }

    def graphs(self):
        """The graph at each of those values at which ONNX Runtime runs it."""
        distinct = {str(values): values for values in self.draws()}.values()
        return [graph for values in distinct if (graph := self.resized(values))]

    def resized(self, values):
        graph = dataclasses.replace(self.graph, nodes=[], values=dict(self.graph.values))
        try:
            for name in self.graph.inputs():
                graph.values[name] = self.stretched(graph.values[name], values)
            for old in self.graph.nodes:
                self.expect_defined(old, graph)
                graph.nodes.append(Node(old.proto, graph.values, graph.opset))
                for name, y in graph.nodes[-1].run(graph.values).items():
                    need(y.size <= MOST_ELEMENTS and (not is_real(y) or largest(y) < 1e12))
                    need(np.isfinite(y).all() or not np.isfinite(graph.values[name]).all())
                    graph.values[name] = y
        except Exception:  # ONNX Runtime's errors share no other base.
            return None
        return graph

    def stretched(self, x, values):
        shape = [values.get(n, n) for n in x.shape]
        need(np.prod(shape) <= MOST_ELEMENTS)
        for axis, (n, extent) in enumerate(zip(x.shape, shape, strict=True)):
            more = [self.r.randrange(n) for _ in range(extent - n)]
            x = x.take(np.array([*range(min(n, extent)), *more], int), axis)
        return widened(x)

    def expect_defined(self, node, graph):
        kind = node.proto.op_type
        read = [graph.values[name] for name in node.proto.input if name]
        was = [self.graph.values[name] for name in node.proto.input if name]
        if kind in TAKE_DISTINCT_INDICES and any(
            x.shape != y.shape for x, y in zip(read[1:], was[1:], strict=True)
        ):
            raise Unsuitable
        is_picky = kind in NOT_FOR_EMPTY or node.proto.domain or "Pool" in kind or "Norm" in kind
        need(not is_picky or read[0].size)
        # It takes a window beyond the image, which ONNX does not.
        for kernel in (a.ints for a in node.proto.attribute if a.name == "kernel_shape"):
            need(all(n >= k for n, k in zip(read[0].shape[2:], kernel, strict=False)))
