"""Random caches, which grow along any axis, match ONNX Runtime with the state passed by hand."""

import random

import numpy as np
import onnxruntime
import pytest

import tiletune

TYPES = {"float": np.float32, "float16": np.float16, "int8": np.int8, "int32": np.int32}
READERS = [
    "y = Neg(all)",
    "y = Transpose(all)",
    "y = Softmax(all)",
    "y = ReduceMax<axes = [{axis}]>(all)",
    "t = Transpose<perm = [0, 2, 1]>(all)  y = MatMul(all, t)",
    "t = Transpose<perm = [0, 2, 1]>(all)  y = MatMul(t, all)",
]


@pytest.mark.parametrize("seed", range(10, 22))
def test_a_cache_of_any_shape_keeps_its_rows(graph, seed):
    draw = random.Random(seed)
    kind, axis, most = draw.choice(list(TYPES)), draw.choice([0, 1, 2, 2]), draw.randint(24, 31)
    shape = [draw.choice([1, 2, 3, 4, 4, 8]) for _ in range(3)]
    is_open = draw.random() < 0.4

    def along(extent):
        return [*shape[:axis], extent, *shape[axis + 1 :]]

    def declared(extent):
        return f"{kind}[{','.join(map(str, along(extent)))}]"

    model = graph(f"""({declared("n" if is_open else shape[axis])} x, {declared("past")} past)
        => (float[] y, {declared("total")} present) {{
        fresh = {draw.choice(["Identity", "Abs"])}(x)  present = Concat<axis = {axis}>(past, fresh)
        all = Cast<to = 1>(present)  {draw.choice(READERS).format(axis=axis)} }}""")
    dims = {"past": (0, most)} | ({"n": (1, 8)} if is_open else {})
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    for device in ("cpu", "vulkan"):
        ours = tiletune.Session(
            tiletune.compile(model, dims=dims, state={"present": "past"}, device=device)
        )
        numbers, past = np.random.default_rng(seed), np.zeros(along(0), TYPES[kind])
        for _ in range(4):
            rows = draw.randint(1, 8) if is_open else shape[axis]
            x = numbers.integers(-9, 10, along(rows)).astype(TYPES[kind])
            expected, past = theirs.run(None, {"x": x, "past": past})
            np.testing.assert_allclose(
                ours.run({"x": x})["y"], expected, 1e-5, 1e-6, err_msg=device
            )
