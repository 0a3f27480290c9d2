"""Copies of one layer with 4-bit weights, as tiletune, ONNX Runtime and ggml run them."""

import ctypes
import functools
import importlib.util
import tempfile
from collections.abc import Callable
from ctypes import c_bool, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-not-found]
from native import Contender, allocate, copy_of, pointer
from onnx import TensorProto, helper, numpy_helper  # type: ignore[import-not-found]

from tuner import tiletune

BLOCK = 32
GGML_F32, GGML_Q4_0 = 0, 2


class Layers:
    """They share their data and their output, and each has its weights elsewhere in memory."""

    def __init__(self, m: int, n: int, k: int, copies: int, threads: int) -> None:
        random = np.random.default_rng(0)
        self.shape, self.copies, self.threads = (m, n, k), copies, threads
        self.data, self.out = copy_of(random.normal(size=(m, k))), allocate(m, n)
        self.codes = random.integers(0, 256, (n, k // BLOCK, BLOCK // 2), np.uint8)
        self.scales = (random.uniform(0.1, 0.3, (n, k // BLOCK)) / k**0.5).astype(np.float16)

    def nibbles(self, columns: slice = slice(None)) -> Any:
        codes = self.codes[columns]
        return np.stack([codes & 15, codes >> 4], -1).reshape(*codes.shape[:2], BLOCK)

    def check(self, name: str, run: Callable[[], Any]) -> None:
        """The last columns, to within what quantising the data explains."""
        self.out.fill(np.nan)
        run()
        some = slice(max(1, self.shape[1] - 256), None)
        weight = (self.nibbles(some) - 8.0) * self.scales[some, :, np.newaxis]
        error = np.abs(self.out[:, some] - self.data @ weight.reshape(len(weight), -1).T).max()
        if not error < 0.05:
            raise RuntimeError(f"{name} is off by {error} on {self.shape}")


def in_tiletune(layers: Layers, scales: Any, export: list[str]) -> tuple[Callable[[], Any], int]:
    """With the bytes of one packed weight."""
    with tempfile.TemporaryDirectory() as folder:
        tiletune("export", *export, "--name", "kernel", "-o", folder)
        library = ctypes.CDLL(f"{folder}/libkernel.so")
    library.kernel_weight_bytes.restype = library.kernel_workspace_bytes.restype = c_size_t
    library.tiletune_pool_create.restype = c_void_p
    pool = library.tiletune_pool_create(layers.threads, None) if layers.threads > 1 else None
    size = library.kernel_weight_bytes()
    weights = allocate(layers.copies, -(-size // 64) * 64, dtype=np.uint8)
    library.kernel_pack_weight(pointer(layers.codes), pointer(scales), pointer(weights))
    weights[1:] = weights[0]
    workspace = allocate(library.kernel_workspace_bytes() // 4 + 1)
    calls = [(library.kernel, layers.data, own, layers.out, workspace, pool) for own in weights]
    return Contender("tiletune", calls).time, size


def in_onnx_runtime(layers: Layers) -> Callable[[], Any]:
    (m, n, k), names = layers.shape, [f"y{i}" for i in range(layers.copies)]
    attributes = {
        "K": k,
        "N": n,
        "block_size": BLOCK,
        "accuracy_level": 4,
        "domain": "com.microsoft",
    }
    nodes = [
        helper.make_node("MatMulNBits", ["x", f"{y}w", f"{y}s"], [y], **attributes) for y in names
    ]
    constants = []
    for i, y in enumerate(names):
        # It would keep equal weights once, and so find them in the cache.
        arrays = {"w": layers.codes.copy(), "s": layers.scales.astype(np.float32)}
        arrays["w"][0, 0].view(np.uint32)[0] = i
        constants += [numpy_helper.from_array(x, y + letter) for letter, x in arrays.items()]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [m, k])]
    outputs = [helper.make_tensor_value_info(y, TensorProto.FLOAT, [m, n]) for y in names]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "layers", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = layers.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_cpu_input("x", layers.data)
    for y in names:
        binding.bind_output(y, "cpu", 0, np.float32, [m, n], layers.out.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


class GgmlParams(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


@functools.cache
def ggml_library() -> ctypes.CDLL:
    """As llama-cpp-python has built it for this processor."""
    package = importlib.util.find_spec("llama_cpp")
    assert package and package.origin
    return ctypes.CDLL(str(Path(package.origin).with_name("lib") / "libggml-cpu.so"))


def ggml(name: str, *arguments: Any) -> c_void_p:
    function = getattr(ggml_library(), "ggml_" + name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


class InGgml:
    """Q4_0, in the buffer that llama.cpp puts weights in, which repacks them for the processor."""

    def __init__(self, layers: Layers) -> None:
        (m, n, k), nibbles = layers.shape, layers.nibbles()
        codes = nibbles[..., : BLOCK // 2] | nibbles[..., BLOCK // 2 :] << 4
        blocks = np.concatenate([layers.scales[..., np.newaxis].view(np.uint8), codes], -1)
        self.contexts = [ggml("init", GgmlParams(1 << 24, None, True)) for _ in range(2)]
        constants, others = self.contexts
        weights = [
            ggml("new_tensor_2d", constants, GGML_Q4_0, c_int64(k), c_int64(n))
            for _ in range(layers.copies)
        ]
        registry = ggml("backend_cpu_reg")
        list_kinds = ggml(
            "backend_reg_get_proc_address", registry, b"ggml_backend_dev_get_extra_bufts"
        )
        kinds = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(list_kinds.value or 0)
        repacking = c_void_p(kinds(ggml("backend_reg_dev_get", registry, c_size_t(0)))[0])
        self.buffer = ggml("backend_alloc_ctx_tensors_from_buft", constants, repacking)

        def placed(tensor: c_void_p, array: Any) -> c_void_p:
            buffer = ggml("backend_cpu_buffer_from_ptr", pointer(array), c_size_t(array.nbytes))
            ggml("backend_tensor_alloc", buffer, tensor, pointer(array))
            return tensor

        x = placed(ggml("new_tensor_2d", others, GGML_F32, c_int64(k), c_int64(m)), layers.data)
        self.graph = ggml("new_graph_custom", others, c_size_t(4 * layers.copies), False)
        for weight in weights:
            ggml(
                "backend_tensor_set", weight, pointer(blocks), c_size_t(0), c_size_t(blocks.nbytes)
            )
            ggml(
                "build_forward_expand",
                self.graph,
                placed(ggml("mul_mat", others, weight, x), layers.out),
            )
        self.backend = ggml("backend_cpu_init")
        ggml("backend_cpu_set_n_threads", self.backend, layers.threads)

    def __call__(self) -> None:
        ggml("backend_graph_compute", self.backend, self.graph)

    def __del__(self) -> None:
        ggml("backend_free", self.backend)
        ggml("backend_buffer_free", self.buffer)
        for context in self.contexts:
            ggml("free", context)
