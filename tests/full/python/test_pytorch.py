"""The Python API on PyTorch's modules and tensors, and in a notebook."""

import numpy as np
import pytest
import torch

import tiletune


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(8, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout(), torch.nn.GELU()
        )

    def forward(self, rows, scale):
        hidden = self.layers(rows)
        return hidden * scale, hidden.sum(1)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_matches(outputs, expected):
    for ours, theirs in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["module", "script", "trace", "loaded"])
@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_module_runs_at_other_sizes_than_its_example(kind, names):
    module, example = Scorer(), (torch.randn(3, 8), torch.tensor(2.0))
    source = module
    if kind != "module" and not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch has no TorchScript")
    if kind == "trace":
        source = torch.jit.trace(module.eval(), example)
    elif kind != "module":
        source = torch.jit.script(module)
    if kind == "loaded":
        source.save("m.pt")
        source = torch.jit.load("m.pt")
    was_training = source.training
    rows, scale = names or ["rows", "scale"]
    package = tiletune.compile(
        source,
        example_inputs=example,
        input_names=names,
        output_names=["scaled", "sums"],
        dynamic_axes={rows: {0: "batch"}},
        dims={"batch": (1, 9)},
    )
    assert source.training == was_training
    session = tiletune.Session(package)
    assert [(port.name, port.shape) for port in session.inputs] == [
        (rows, ("batch", 8)),
        (scale, ()),
    ]
    for batch in (1, 9):
        x = torch.randn(8, batch).T
        outputs = session.run({rows: x, scale: torch.tensor(3.0)})
        assert list(outputs) == ["scaled", "sums"]
        assert_matches(outputs, module.eval()(x, 3.0))


def test_examples_may_be_keywords_and_numpy_arrays():
    module, rows = Scorer().eval(), np.ones((2, 8), np.float32)
    examples = {"scale": torch.tensor(2.0), "rows": rows}
    package = tiletune.compile(
        module, example_inputs=examples, dynamic_axes={"rows": {0: "n"}}, dims={"n": 2}
    )
    assert_matches(tiletune.Session(package).run(examples), module(torch.tensor(rows), 2.0))


class Difference(torch.nn.Module):
    def forward(self, a, b):
        return {"difference": a - b, "a": a * 2}


class Nested(torch.nn.Module):
    def forward(self, batch):
        return batch["a"] - batch["b"]


class Starred(torch.nn.Module):
    def forward(self, *xs):
        return xs[0] - xs[1]


ONES = torch.ones(2)


@pytest.mark.parametrize(
    ("module", "examples", "input_names", "names"),
    [
        (Difference(), (ONES, ONES), None, ["a", "b"]),
        (Difference(), {"b": ONES, "a": ONES}, ["y", "x"], ["x", "y"]),
        (Difference(), (ONES, ONES), "first", ["first", "b"]),
        (Nested(), ({"a": ONES, "b": ONES},), None, ["batch_a", "batch_b"]),
        (Nested(), ({"b": ONES, "a": ONES},), ["y", "x"], ["x", "y"]),
        (Starred(), [ONES, ONES], None, ["input_0", "input_1"]),
    ],
)
def test_each_name_goes_to_its_own_input(module, examples, input_names, names):
    axes = {name: {0: "n"} for name in names}
    model = tiletune.Model(
        module, example_inputs=examples, input_names=input_names, dynamic_axes=axes
    )
    negated = torch.tensor([-1j] * 3).conj().imag
    outputs = tiletune.Session(model.compile(dims={"n": 3})).run(
        {names[0]: [5] * 3, names[1]: negated}
    )
    assert outputs.get("difference", next(iter(outputs.values()))).tolist() == [4] * 3
    assert ("difference" in outputs) == isinstance(module, Difference)


def test_an_exported_program_is_a_model():
    program = torch.export.export(Starred(), (ONES, ONES + 1))
    package = tiletune.compile(program, input_names=["a", "b"], output_names="y")
    assert tiletune.Session(package).run({"a": [5, 6], "b": [1, 1]})["y"].tolist() == [4, 5]


def test_a_network_is_edited_without_a_file_of_the_users():
    models = pytest.importorskip("torchvision.models")
    network, x = models.mobilenet_v3_small().eval(), torch.randn(1, 3, 64, 64)
    model = tiletune.Model(network, example_inputs=x).transpose("x", "nchw:nhwc")
    assert_matches(
        tiletune.Session(model.compile()).run({"x": x.permute(0, 2, 3, 1)}), [network(x)]
    )


def test_mistakes_are_named():
    module = torch.nn.Linear(2, 2)
    with pytest.raises(tiletune.InputError, match="needs example_inputs"):
        tiletune.compile(module)
    with pytest.raises(tiletune.InputError, match="PyTorch cannot export"):
        tiletune.compile(module, example_inputs=torch.ones(3))
    with pytest.raises(tiletune.InputError, match=r"the inputs are \['input'\]"):
        tiletune.compile(module, example_inputs=torch.ones(2), dynamic_axes={"x": {0: "n"}})
    session = tiletune.Session(tiletune.compile(module, example_inputs=torch.ones(2)))
    for tensor in (module.bias, torch.ones(2, dtype=torch.bfloat16), torch.ones(2, device="meta")):
        with pytest.raises(tiletune.InputError, match="cannot read 'input'"):
            session.run({"input": tensor})


def test_a_notebook_shows_progress_and_tables():
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    cells = [
        "import tiletune; tiletune.tune('packed_dense:m=64,n=256,k=256', time='2s')",
        "tiletune.report()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    # The kernel talks over sockets in this folder.
    client = nbclient.NotebookClient(notebook)
    client.km = client.create_kernel_manager()
    client.km.transport = "ipc"
    client.execute(cleanup_kc=True)
    tuned, report = (cell.outputs for cell in notebook.cells)
    assert "\rpacked_dense:m=64,n=256,k=256: " in "".join(out.get("text", "") for out in tuned)
    assert "<th>gflops</th>" in tuned[-1].data["text/html"]
    assert report[-1].data["text/html"].startswith("<iframe")
