"""Calls an exported layer from NumPy, and checks it.

tiletune export packed_dense:m=1/8/32,n=96,k=80,epilogue=bias --any-m --name layer -o layer
python3 docs/examples/layer.py layer/liblayer.so
"""

import ctypes
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
N, K = 96, 80


def allocate(size: int) -> NDArray[np.uint8]:
    """NumPy does not align to 64 bytes by itself."""
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size]


class Layer:
    def __init__(self, path: Path, weight: Floats, bias: Floats) -> None:
        if weight.shape != (N, K) or bias.shape != (N,):
            raise ValueError(f"the weight must be {N} by {K}, with a bias for each row")
        library = ctypes.CDLL(str(path.resolve()))
        if not library.layer_supported():
            raise RuntimeError("this processor cannot run the layer")
        floats = np.ctypeslib.ndpointer(np.float32, flags="C_CONTIGUOUS")
        raw = np.ctypeslib.ndpointer(np.uint8)
        library.layer_weight_bytes.restype = ctypes.c_size_t
        library.layer_workspace_bytes.restype = ctypes.c_size_t
        library.layer_pack_weight.argtypes = [floats, raw]
        self.call = library.layer
        self.call.argtypes = [ctypes.c_size_t, floats, raw, floats, floats, raw, ctypes.c_void_p]

        self.bias = bias
        self.workspace = allocate(library.layer_workspace_bytes())
        self.packed = allocate(library.layer_weight_bytes())
        library.layer_pack_weight(weight, self.packed)

    def __call__(self, data: Floats) -> Floats:
        if data.shape[1:] != (K,):
            raise ValueError(f"the data must have rows of {K}")
        out = np.empty((len(data), N), np.float32)
        if self.call(len(data), data, self.packed, self.bias, out, self.workspace, None) != 0:
            raise RuntimeError("the layer failed")
        return out


def main() -> None:
    random = np.random.default_rng(0)
    weight = random.random((N, K), np.float32)
    bias = random.random(N, np.float32)
    layer = Layer(Path(sys.argv[1] if sys.argv[1:] else "layer/liblayer.so"), weight, bias)
    for m in (0, 1, 13, 300):
        data = random.random((m, K), np.float32)
        np.testing.assert_allclose(layer(data), data @ weight.T + bias, rtol=1e-5)
    print("right")


if __name__ == "__main__":
    main()
