"""Models, and a C application to run their libraries."""

import json
import pathlib
import subprocess

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper

HERE = pathlib.Path(__file__).resolve().parent
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--fatal-warnings"]


def parse(text, **shapes):
    """Each of `shapes` is a constant, of random floats."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>\ng ' + text)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = (random.normal(size=shape) * 0.3).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def network():
    """With an open batch, and a size that is a quotient."""
    return parse(
        """(float[n,3,w,12] x) => (float[n,10] y, int64[n] label) {
        c = Conv<strides=[2,2], pads=[1,1,1,1]>(x, k)  r = Relu(c)  p = GlobalAveragePool(r)
        f = Flatten(p)  y = Gemm(f, d, b)  label = ArgMax<axis=1, keepdims=0>(y) }""",
        k=(24, 3, 3, 3),
        d=(24, 10),
        b=(10,),
    )


NETWORK_DIMS = {"n": (1, 4), "w": (8, 20)}


def images(*sizes):
    random = np.random.default_rng(1)
    return [[random.normal(size=(n, 3, w, 12)).astype(np.float32)] for n, w in sizes]


def in_onnx_runtime(model, steps):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [port.name for port in session.get_inputs()]
    return [session.run(None, dict(zip(names, step, strict=True))) for step in steps]


def arm_snapshot(label, parts, features=""):
    """A core for each part."""
    core = "processor : {}\nCPU implementer : 0x41\nCPU part : {}\nFeatures : fp asimd {}\n\n"
    cpuinfo = "".join(core.format(i, part, features) for i, part in enumerate(parts))
    facts = {"label": label, "arch": "aarch64", "files": {"/proc/cpuinfo": cpuinfo}}
    pathlib.Path(f"{label}.json").write_text(json.dumps(facts))
    return f"{label}.json"


def build(*compiler, libraries=("net/libnet.a",)):
    source = [HERE / "run.c", "-x", "none"]
    subprocess.run([*compiler, *STRICT, "-Inet", "-o", "run", *source, *libraries], check=True)


def launch(steps=(), emulator=(), device="", cache="", weights="", shift=0):
    for step, tensors in enumerate(steps):
        for i, x in enumerate(tensors):
            data = np.array(x.shape, np.int64).tobytes() + x.tobytes()
            pathlib.Path(f"in.{step}.{i}").write_bytes(data)
    words = [*emulator, "./run", device, cache, weights, str(shift), str(len(steps))]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def check(steps, expected, **how):
    """Returns the build's device, and why others were passed over."""
    done = launch(steps, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    for step, tensors in enumerate(expected):
        for i, y in enumerate(tensors):
            data = pathlib.Path(f"out.{step}.{i}").read_bytes()
            assert tuple(np.frombuffer(data, np.int64, y.ndim)) == y.shape
            got = np.frombuffer(data, y.dtype, offset=8 * y.ndim).reshape(y.shape)
            np.testing.assert_allclose(got, y, rtol=1e-4, atol=1e-4)
    return done.stdout.split("\n")[:2]
