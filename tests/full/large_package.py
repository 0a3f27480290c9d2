"""A model of over 4 GB in 4-bit weights compiles and runs, each within its bound on memory."""

import pathlib
import subprocess
import sys
import tempfile

import numpy as np
from onnx import TensorProto, helper

WIDTH, LAYERS, BLOCK = 8192, 104, 32
SLACK = 300e6
RUN = """
import numpy, tiletune
numpy.save("y.npy", tiletune.Session("m.ttpkg").run({"x": numpy.load("x.npy")})["y"])
"""


def write_model(folder, x):
    """Returns the last columns of the right output: the sum of every layer's product."""
    random, nodes, constants, expected = np.random.default_rng(0), [], [], 0
    with (folder / "m.data").open("wb") as data:

        def store(name, array):
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "m.data", "offset": data.tell()}.items():
                tensor.external_data.add(key=key, value=str(value))
            constants.append(tensor)
            array.tofile(data)
            return name

        for i in range(LAYERS):
            codes = np.frombuffer(random.bytes(WIDTH**2 // 2), np.uint8).reshape(
                WIDTH, -1, BLOCK // 2
            )
            scales = random.random(codes.shape[:2], np.float32) / 100
            inputs = ["x", store(f"w{i}", codes), store(f"s{i}", scales)]
            sizes = {"K": WIDTH, "N": WIDTH, "block_size": BLOCK, "domain": "com.microsoft"}
            nodes.append(helper.make_node("MatMulNBits", inputs, [f"y{i}"], **sizes))
            nibbles = np.stack([codes[-8:] & 15, codes[-8:] >> 4], -1).reshape(8, -1, BLOCK)
            expected += x @ ((nibbles - 8.0) * scales[-8:, :, None]).reshape(8, -1).T
    nodes.append(helper.make_node("Sum", [node.output[0] for node in nodes], ["y"]))
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape)] for name in "xy"]
    model = helper.make_model(helper.make_graph(nodes, "large", *ports, constants))
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return expected


def peak_bytes(folder, *command, **environment):
    settings = [f"{name}={value}" for name, value in environment.items()]
    timed = ["env", *settings, "time", "-f", "%M", "-o", "peak", *command]
    subprocess.run(timed, cwd=folder, check=True, capture_output=True)
    return 1024 * int((folder / "peak").read_text())


def main(program, folder):
    x = np.random.default_rng(1).normal(size=(1, WIDTH)).astype(np.float32)
    np.save(folder / "x.npy", x)
    expected = write_model(folder, x)
    model = (folder / "m.data").stat().st_size
    compiling = peak_bytes(folder, program, "model", "compile", "m.onnx", "-o", "m.ttpkg")
    package = (folder / "m.ttpkg").stat().st_size
    running = peak_bytes(
        folder, sys.executable, "-c", RUN, PYTHONPATH=program.parents[1] / "python"
    )
    print(
        f"a package of {package / 1e9:.2f} GB; compiling took {compiling / model:.2f} times the "
        f"model's size in memory, and running {running / package:.2f} times the package's"
    )
    np.testing.assert_allclose(np.load(folder / "y.npy")[:, -8:], expected, atol=1e-3)
    through_agent = "model run m.ttpkg --time 1ms --input x=x.npy --output y=again.npy"
    subprocess.run([program, *through_agent.split()], cwd=folder, check=True, capture_output=True)
    np.testing.assert_array_equal(np.load(folder / "again.npy"), np.load(folder / "y.npy"))
    if package <= 2**32 or compiling > 2 * model + SLACK or running > 1.3 * package:
        sys.exit("that is beyond a bound")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(pathlib.Path(sys.argv[1]).resolve(), pathlib.Path(name))
