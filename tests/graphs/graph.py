"""A graph whose every tensor is known, as ONNX Runtime computes it node by node.

A half is only a way to store a number, so halves are held as floats, and only a Cast rounds them.
"""

import dataclasses
import itertools
import re

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

F16, F32, F64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")
I8, U8, I32, I64 = np.dtype("int8"), np.dtype("uint8"), np.dtype("int32"), np.dtype("int64")


def words(text):
    return text.split()


EXACT = words("""Abs Ceil Clip Concat DepthToSpace Dropout Expand Flatten Floor Gather Cast CastLike
    GatherElements GlobalMaxPool Identity Max MaxPool Min Neg Pad ReduceMax ReduceMin Relu Reshape
    Round Sign Slice SpaceToDepth Split Squeeze ThresholdedRelu Tile Transpose Trilu Unsqueeze
    Where CenterCropPad GatherND MaxUnpool OneHot ReverseSequence TensorScatter TopK Compress
    ConstantOfShape Unique""")
# An element's error goes with the sizes of the terms that it adds up, and with no others.
SUMS = words("""AveragePool Col2Im Conv ConvTranspose CumSum Einsum GlobalAveragePool MatMul Mean
    ReduceMean ReduceSum Sum""")
# Their error goes with the size of the whole tensor.
MIXES = words("""BatchNormalization Gemm InstanceNormalization LayerNormalization LogSoftmax
    ReduceLogSumExp Resize AffineGrid Attention DeformConv DFT GridSample GroupNormalization GRU
    MeanVarianceNormalization NegativeLogLikelihoodLoss RNN RoiAlign RotaryEmbedding ScatterElements
    LSTM CausalConvWithState LinearAttention ScatterND SoftmaxCrossEntropyLoss STFT""")
# ONNX Runtime's approximations of these have an absolute error.
APPROXIMATED = words("""Celu Elu Erf Gelu HardSigmoid HardSwish Mish Selu Sigmoid Softplus Tanh Log
    ReduceLogSum If Loop Scan SwiGLU Swish BlackmanWindow HammingWindow HannWindow""")
# The error of one node, as a share of those sizes.
NOISE = 3e-6


class Unsuitable(Exception):
    """The recipe does not apply to this tensor, or ONNX Runtime will not run it."""


def need(condition):
    if not condition:
        raise Unsuitable


def is_real(array):
    return array.dtype.kind == "f"


def widened(array):
    return np.array(array, F32 if array.dtype == F16 else array.dtype, order="C")


def largest(x):
    sizes = np.abs(x.astype(F64))
    return sizes[sizes < 1e30].max(initial=0)


def distance(a, b):
    same = (a == b) | ((a != a) & (b != b))
    apart = np.abs(a.astype(F64) - b.astype(F64))
    return np.where(same, 0, np.where(np.isnan(apart), np.inf, np.maximum(apart, not is_real(a))))


def declare(name, array, dims=None):
    """`dims` has the name for each extent that is a symbol."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, [(dims or {}).get(n, n) for n in array.shape])


def declare_rank(name, array):
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, [None] * array.ndim)


def make_model(nodes, inputs, outputs, constants, opset):
    graph = helper.make_graph(nodes, "g", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def reads_of(node):
    """With what its bodies take from outside."""
    reads = set(node.input)
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {port.name for port in body.input} | {y for inner in body.node for y in inner.output}
        reads |= {name for inner in body.node for name in reads_of(inner)} - own
    return reads - {""}


class Node:
    def __init__(self, proto, values, opset):
        self.proto = proto
        self.reads = sorted(reads_of(proto))
        # In floats, ONNX Runtime's DFT loses four digits at some lengths.
        self.in_doubles = proto.op_type == "DFT"
        # It takes 4-bit tensors only as constants, and quantises data only for constant weights.
        self.baked = {name for name in self.reads if "int4" in values[name].dtype.name}
        self.baked |= set(proto.input[1:]) - {""} if proto.op_type == "MatMulNBits" else set()
        constants = [numpy_helper.from_array(values[name], name) for name in self.baked]
        inputs = [declare(name, x) for name, x in self.feeds(values).items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in proto.output]
        self.session = open_session(make_model([proto], inputs, outputs, constants, opset))

    def feeds(self, values):
        feeds = {name: values[name] for name in self.reads if name not in self.baked}
        return {n: x.astype(F64) if self.in_doubles and is_real(x) else x for n, x in feeds.items()}

    def run(self, values):
        results = self.session.run(None, self.feeds(values))
        if self.in_doubles:
            results = [y.astype(values[self.proto.input[0]].dtype) for y in results]
        return {name: widened(y) for name, y in zip(self.proto.output, results, strict=True)}

    def error_scale(self, values, y, is_fast_math):
        """What each element's rounding error is in proportion to."""
        kind, size = self.proto.op_type, np.abs(y.astype(F64))
        if kind in MIXES or self.proto.domain or (kind == "Conv" and is_fast_math):
            return size + largest(y) + largest(values[self.proto.input[0]])
        if kind in SUMS:
            sizes = {n: np.abs(x) if is_real(x := values[n]) else x for n in self.reads}
            return self.run({n: np.array(x) for n, x in sizes.items()})[self.proto.output[0]]
        return size + (kind in APPROXIMATED) * 0.25


@dataclasses.dataclass
class Graph:
    opset: int
    nodes: list = dataclasses.field(default_factory=list)
    values: dict = dataclasses.field(default_factory=dict)
    constants: set = dataclasses.field(default_factory=set)
    halves: set = dataclasses.field(default_factory=set)
    outputs: list = dataclasses.field(default_factory=list)

    def dtype(self, name):
        return F16 if name in self.halves else self.values[name].dtype

    def stored(self, name):
        return self.values[name].astype(self.dtype(name))

    def has(self, kind):
        return any(kind in node.proto.op_type for node in self.nodes)

    def pruned(self, outputs, without=None):
        """Only what these outputs need. What the node `without` made becomes an input."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if node is not without and needed & set(node.proto.output):
                nodes.insert(0, node)
                needed.update(node.reads)
        graph = dataclasses.replace(self, nodes=nodes, outputs=list(outputs))
        graph.values = {name: widened(self.stored(name)) for name in graph.sources()}
        for node in nodes:
            graph.values.update(node.run(graph.values))
        return graph

    def sources(self):
        made = {name for node in self.nodes for name in node.proto.output}
        return sorted({*self.outputs, *(n for node in self.nodes for n in node.reads)} - made)

    def inputs(self):
        return [name for name in self.sources() if name not in self.constants]

    def model(self, dims=None):
        constants = [name for name in self.sources() if name in self.constants]
        return make_model(
            [node.proto for node in self.nodes],
            [declare(name, self.stored(name), dims) for name in self.inputs()],
            [(declare_rank if dims else declare)(y, self.stored(y)) for y in self.outputs],
            [numpy_helper.from_array(self.stored(name), name) for name in constants],
            self.opset,
        )

    def noisy(self, seed, sign, quantisers, is_fast_math):
        """Every tensor, had each node of reals, and these of bytes, rounded otherwise."""
        rng = np.random.default_rng(seed)

        def shake(x, size):
            noise = sign * rng.choice([-1, 1], x.shape) * rng.uniform(0.5, 1, x.shape) * size
            return np.array(np.where(np.isfinite(x + noise), x + noise, x), x.dtype)

        values = dict(self.values)
        for node in self.nodes:
            given = values
            if node in quantisers:  # A bias may be rounded by 1/64 of a step.
                x, step = node.proto.input[:2]
                given = {**values, x: shake(values[x], values[step].min() / 16)}
            # Any of its ties may fall otherwise.
            if node.proto.domain and re.search("Q|NBits", node.proto.op_type):
                reals = [name for name in node.reads if is_real(values[name])]
                given = {**values, **{x: shake(values[x], values[x] * 2e-5) for x in reals}}
            for name, y in node.run(given).items():
                if is_real(y) and y.size and node.proto.op_type not in EXACT:
                    y = shake(y, NOISE * node.error_scale(given, y, is_fast_math))
                values[name] = y
        return values

    def tolerances(self, is_fast_math):
        """How far rounding can move each element of each output.

        So cancellation and thresholds raise no false alarm, and the rest is held tightly.
        """
        spread = {name: np.zeros(self.values[name].shape) for name in self.outputs}
        quantisers = [node for node in self.nodes if node.proto.op_type == "QuantizeLinear"]
        choices = [quantisers] * 4 + [[node] for node in quantisers]
        for (seed, chosen), sign in itertools.product(enumerate(choices), (1, -1)):
            values = self.noisy(seed, sign, chosen, is_fast_math)
            for name in self.outputs:
                spread[name] = np.maximum(spread[name], distance(values[name], self.values[name]))
        return spread
