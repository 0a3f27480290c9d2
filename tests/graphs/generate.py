"""From a seed to a graph of a few recipes."""

import math

import blocks  # noqa: F401
import contrib  # noqa: F401
import control  # noqa: F401
import elements  # noqa: F401
import indexing  # noqa: F401
import layers  # noqa: F401
import moves  # noqa: F401
import products  # noqa: F401
import quantised  # noqa: F401
import reductions  # noqa: F401
import selection  # noqa: F401
from builder import MOST_ELEMENTS, RECIPES, Builder
from graph import F16, F32, F64, I32, I64, Unsuitable, words

# Some graphs keep to a few recipes, so that those meet each other often.
IMAGES = words("""conv pooling pad spread cut concat binary unary qdq between_bytes normalise
    transpose repeat""")
VIEWS = words("transpose reshape cut concat split pad gather spread binary reduce softmax")
LAYERS = {"blocks", "contrib", "control", "indexing", "layers", "selection"}


def random_graph(seed):
    g = Builder(seed)
    shape = [g.extent() for _ in range(g.r.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 5]))]
    while math.prod(shape) > MOST_ELEMENTS // 4:
        shape[shape.index(max(shape))] //= 2
    theme = g.one(None, None, IMAGES, VIEWS, LAYERS)
    recipes = [each for each in RECIPES if not theme or {each.__name__, each.__module__} & {*theme}]
    if theme is IMAGES or g.chance(
        0.3 if theme is LAYERS else 0.1
    ):  # From 16 channels, Winograd may be used.
        shape = [g.one(1, 1, 2), g.one(3, 4, 8, 16, 24, 33), *g.np.integers(7, 30, 2)]
    if theme is LAYERS and g.chance(0.7):
        g.graph.opset = g.opset = g.one(24, 26, 28)
    dtype = g.one(*[F32] * 15, F16, F16, F16, I64, I32, F64)
    g.pool.append(g.input(g.data(shape, dtype, True)))
    wanted = g.r.randint(3, 10)
    for _ in range(200):
        if len(g.pool) > wanted:
            break
        count = len(g.graph.nodes)
        try:
            x = g.pool[-1] if g.chance(0.8) else g.r.choice(g.pool)
            g.pool.append(g.r.choice(recipes)(g, x))
        except Unsuitable:
            del g.graph.nodes[count:]
    read = {name for node in g.graph.nodes for name in node.reads}
    made = [name for node in g.graph.nodes for name in node.proto.output]
    outputs = [name for name in g.pool if name not in read]
    outputs += [name for name in [g.pool[0], *made] if g.chance(0.06)]
    return g.graph.pruned(dict.fromkeys(outputs))
