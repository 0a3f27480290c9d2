"""oneDNN 3, through its C interface."""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_float, c_int64, c_void_p
from typing import Any

import numpy as np
from native import Array, Contender, allocate, copy_of, pointer
from problem import Problem

# From dnnl_types.h.
CPU, IN_ORDER, ANY_FORMAT, GELU_ERF, INFERENCE, QUERY_WEIGHTS = 1, 1, 1, 49, 96, 131
SOURCE, DESTINATION, WEIGHTS, BIAS = 1, 17, 33, 41
# NumPy has no bfloat16, so its bits are a uint16.
TYPES = {"uint16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6}


class Session:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        library.dnnl_primitive_desc_query_md.restype = c_void_p
        library.dnnl_memory_desc_get_size.restype = ctypes.c_size_t
        self.engine = self.create("engine_create", CPU, ctypes.c_size_t(0))
        self.stream = self.create("stream_create", self.engine, IN_ORDER)

    def create(self, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        if status := getattr(self.library, "dnnl_" + function)(byref(handle), *arguments):
            raise RuntimeError(f"dnnl_{function} gave status {status}")
        return handle

    def describe(self, array: Array, any_format: bool = False) -> c_void_p:
        extents = (c_int64 * 12)(*array.shape)
        kind = TYPES[array.dtype.name]
        if any_format:
            return self.create("memory_desc_create_with_tag", array.ndim, extents, kind, ANY_FORMAT)
        strides = (c_int64 * 12)(*(stride // array.itemsize for stride in array.strides))
        return self.create("memory_desc_create_with_strides", array.ndim, extents, kind, strides)

    def call(self, descriptor: c_void_p, operands: dict[int, tuple[c_void_p, Array]]) -> Contender:
        table = np.array(
            [
                (role, self.create("memory_create", layout, self.engine, pointer(array)).value)
                for role, (layout, array) in operands.items()
            ],
            np.int64,
        )
        primitive = self.create("primitive_create", descriptor)
        execute = (self.library.dnnl_primitive_execute, primitive, self.stream, len(table), table)
        return Contender("", [execute], operands)

    def reorder(self, weight: Array, descriptor: c_void_p) -> tuple[c_void_p, Array]:
        """The weight in the layout that the primitive has chosen."""
        plain = self.describe(weight)
        chosen = c_void_p(self.library.dnnl_primitive_desc_query_md(descriptor, QUERY_WEIGHTS, 0))
        packed = allocate(self.library.dnnl_memory_desc_get_size(chosen) // 4 + 1)
        reorder = self.create(
            "reorder_primitive_desc_create", plain, self.engine, chosen, self.engine, None
        )
        self.call(reorder, {SOURCE: (plain, weight), DESTINATION: (chosen, packed)}).time()
        return chosen, packed


def setups(library: ctypes.CDLL, p: Problem) -> Iterator[Contender]:
    s = Session(library)
    attributes = s.create("primitive_attr_create")
    if p.case.gelu:
        post_ops = s.create("post_ops_create")
        library.dnnl_post_ops_append_eltwise(post_ops, GELU_ERF, c_float(0), c_float(0))
        library.dnnl_primitive_attr_set_post_ops(attributes, post_ops)

    data, rows = p.data, p.weight
    if p.case.dtype == "bf16":
        # Its data is rounded ahead, where ours is rounded in the time that is measured.
        data, rows = (copy_of(x.view(np.uint32) >> 16, np.uint16) for x in (data, rows))
    for name, kind, weight, bias in [
        ("matmul", [], rows.T, p.bias[np.newaxis]),
        ("inner_product_forward", [INFERENCE], rows, p.bias),
    ]:
        operands = {SOURCE: (s.describe(data), data), DESTINATION: (s.describe(p.out), p.out)}
        if p.case.gelu:
            operands[BIAS] = (s.describe(bias), bias)
        descriptor = s.create(
            name + "_primitive_desc_create",
            s.engine,
            *kind,
            operands[SOURCE][0],
            s.describe(weight, any_format=p.case.constant_weight),
            operands[BIAS][0] if p.case.gelu else None,
            operands[DESTINATION][0],
            attributes,
        )
        constant = p.case.constant_weight
        operands[WEIGHTS] = (
            s.reorder(weight, descriptor) if constant else (s.describe(weight), weight)
        )
        contender = s.call(descriptor, operands)
        contender.name = name
        yield contender
