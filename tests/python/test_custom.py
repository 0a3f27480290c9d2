"""Kernels of the user's own, from Python."""

import pathlib
import shutil

import numpy as np
import pytest

import tiletune

EXAMPLES = pathlib.Path(__file__).resolve().parents[2] / "docs/examples/kernels"
X = np.arange(24, dtype=np.float32)
RANDOM = np.random.default_rng(1)


@pytest.fixture
def doubler():
    """It is wrong unless STEP divides 24."""
    path = pathlib.Path("twice.c")
    path.write_text("""void twice(const float* x, float* y) {
      for (int i = 0; i + STEP <= 24; i += STEP)
        for (int j = i; j < i + STEP; ++j) y[j] = 2 * x[j];
    }""")
    return path


@pytest.mark.parametrize(
    "answers", [{"expected": {"y": 2 * X}}, {"expected": lambda x: 2 * x}, {"outputs": {"y": X}}]
)
def test_a_kernel_is_checked_against_arrays_a_function_or_its_default(doubler, answers):
    best = tiletune.tune_kernel(
        doubler, entry="twice", knobs={"STEP": [4, 16]}, inputs={"x": X}, **answers
    )
    assert (best.config, best.failures) == ("STEP=4", {"wrong_result": 1})


@pytest.mark.parametrize("spell", [str, pathlib.Path, lambda path: {"file": path}])
def test_arrays_may_be_files_in_the_current_folder(doubler, spell):
    np.save("x.npy", X)
    np.save("y.npy", 2 * X)
    kernel = tiletune.Kernel(
        doubler,
        knobs={"STEP": [4, 16]},
        inputs={"x": spell("x.npy")},
        outputs={"y": spell("y.npy")},
    )
    assert tiletune.tune_kernel(kernel, rtol=None).failures == {"wrong_result": 1}
    with pytest.raises(tiletune.InputError, match="rtol= belongs in the Kernel"):
        tiletune.tune_kernel(kernel, rtol=0.1)


def test_a_kernel_has_functions_as_constraints_and_stands_for_its_file(doubler):
    knobs = {"STEP": range(5, 10), "UNREAD": range(1, 2)}
    kernel = tiletune.Kernel(
        doubler,
        knobs=knobs,
        constraints=[lambda k: 24 % k["STEP"] == 0, "STEP != 6"],
        inputs={"x": X},
        expected={"y": 2 * X},
    )
    assert tiletune.tune_kernel(kernel).trials == 1
    assert tiletune.best(kernel)[0].config == "STEP=8,UNREAD=1"
    tiletune.export(kernel, name="f", output="out", require_tuned=True)
    assert "#define STEP 8\n" in pathlib.Path("out/f_defines.h").read_text()


def test_a_mistake_names_its_keyword(doubler):
    usual = {"knobs": {"STEP": [4]}, "inputs": {"x": X}, "expected": {"y": X}}
    for mistake, complaint in [
        ({"knobs": {"STEP": []}}, "^knobs.STEP: expected at least one value"),
        ({"knobs": {"STEP": [None]}}, "cannot have None"),
        ({"expected": X}, "expected= as a dict"),
        ({"constraints": ["STEPS > 1"]}, "^constraints: expected"),
        ({"expected": lambda x: (x, x), "outputs": {"y": 24}}, "gave 2 arrays"),
    ]:
        with pytest.raises(tiletune.InputError, match=complaint):
            tiletune.tune_kernel(doubler, **usual | mistake)


@pytest.mark.parametrize("name", ["dense", "packed_dense"])
def test_the_dense_examples_agree_with_numpy(name, command):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    data, weight = (RANDOM.integers(-8, 8, (n, 256)).astype(np.float32) for n in (64, 256))
    np.save("d.npy", data)
    np.save("w.npy", weight)
    files = ["--input=data=d.npy", "--input=weight=w.npy", "--output=out=out.npy"]
    ran = command("run", f"{name}.toml", "--config=tile_y=4,tile_x=8,tile_k=4", *files)
    assert ran.returncode == 0, ran.stderr
    assert (np.load("out.npy") == data @ weight.T).all()


def test_the_blur_example_agrees_with_numpy():
    def blur(image):
        for axis in (0, 1):
            image = np.apply_along_axis(np.convolve, axis, image, [1, 4, 6, 4, 1], "valid") / 16
        return image.astype(np.float32)

    best = tiletune.tune_kernel(
        EXAMPLES / "blur.c",
        defines={"H": 23, "W": 41, "TILE_Y": 8, "LANES": 4, "UNROLL": 1},
        knobs={"TILE_X": [16, 64]},
        inputs={"image": RANDOM.random((23, 41), np.float32)},
        expected=blur,
    )
    assert (best.trials, best.failures) == (2, {})


def test_a_shader_has_its_workgroups_from_a_function():
    matrix = RANDOM.random((20, 50), np.float32)
    best = tiletune.tune_kernel(
        EXAMPLES / "transpose.comp",
        device="vulkan",
        defines={"H": 20, "W": 50, "ROWS": 4, "PADDING": 1},
        knobs={"TILE": [8, 16]},
        # With 16, this leaves out the last columns.
        workgroups=lambda k: (56 // k["TILE"], 3),
        inputs={"matrix": matrix},
        expected={"transposed": matrix.T},
    )
    assert (best.config, best.failures) == ("TILE=8", {"wrong_result": 1})
