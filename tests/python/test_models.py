import gc
import os
import pathlib

import numpy as np
import onnx
import onnxruntime
import pytest
from test_kernels import assert_has_its_fields

import tiletune

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Y = [[13, 0], [40, 0]]


def test_a_model_is_tuned_compiled_checked_and_saved(dense):
    onnx.save(dense, "m.onnx")
    package = tiletune.compile("m.onnx", dims={"n": 2}, tune="1s", name="mine")
    assert package.compiled.check.max_error < 1e-6
    assert package.compiled.tuning[0].trials > 0
    assert "mine for " in repr(package)
    package.save("m.ttpkg")
    assert pathlib.Path("m.ttpkg").read_bytes() == pathlib.Path(package).read_bytes()
    assert tiletune.Session("m.ttpkg").run({"x": X})["y"].tolist() == Y
    assert_has_its_fields(package.models[0])

    with pytest.raises(tiletune.InputError, match=r"m\.onnx"):
        package.save("m.onnx")
    tiletune.Package("m.ttpkg").save("m.ttpkg")
    assert onnx.load("m.onnx") == dense


def test_a_temporary_file_lasts_as_long_as_it_is_needed(dense):
    package = tiletune.Package(tiletune.compile(dense, dims={"n": 2}))
    path, session = os.fspath(package), tiletune.Session(package)
    del package
    gc.collect()
    assert not os.path.exists(path)
    assert session.run({"x": X})["y"].tolist() == Y


def test_stats_list_what_a_model_needs(dense, graph):
    assert tiletune.Model(dense).stats().missing_dims == ["n"]
    stats = tiletune.Model(dense).stats(dims={"n": 5})
    assert (stats.parameters, stats.flops, stats.inputs[0].name) == (6, 60, "x")
    assert_has_its_fields(stats)
    assert_has_its_fields(stats.workloads[0])

    odd = graph("(float[2,2] x) => (float y) { y = NoSuchThing(x) }")
    assert tiletune.Model(odd).stats().unsupported[0].operator == "NoSuchThing"
    with pytest.raises(tiletune.InputError, match="NoSuchThing"):
        tiletune.compile(odd)


def test_edits_chain_and_leave_their_model_as_it_was(dense):
    model = tiletune.Model(dense)
    edited = (
        model.fix_dims({"n": 2})
        .rename("x", "in,put=")
        .transpose("in,put=", (1, 0))
        .describe("y", "Größe")
        .describe_model("")
        .split("y", axis=1, sizes=(1, 1))
    )
    first, second = (port.name for port in edited.outputs)
    edited.erase(second).convert().save("edited.onnx")
    theirs = onnxruntime.InferenceSession("edited.onnx").run(None, {"in,put=": X.T.copy()})
    ours = tiletune.Session(edited.compile()).run({"in,put=": X.T})
    assert ours[first].tolist() == theirs[0].tolist() == [[13], [40]]
    assert [port.name for port in model.inputs] == ["x"]
    with pytest.raises(tiletune.InputError, match="cannot apply --rename"):
        model.rename("nothing", "z")


def test_a_camera_and_a_crop_are_the_commands(graph, command):
    onnx.save(graph("(float[1,3,4,4] image) => (float[1,3,4,4] y) { y = Neg(image) }"), "m.onnx")
    model = tiletune.Model("m.onnx").camera("image", "nv12", range="full", mean=(1, 2, 3))
    model.crop("image", max="16x8").save("ours.onnx")
    edits = "--camera image nv12,range=full,mean=1/2/3 --crop image max=16x8"
    assert command("model", "edit", "m.onnx", "-o", "its.onnx", *edits.split()).returncode == 0
    assert onnx.load("ours.onnx") == onnx.load("its.onnx")
    with pytest.raises(tiletune.InputError, match="is being edited"):
        model.save("m.onnx")


def test_each_linked_model_takes_its_own_types(graph, dense_package):
    counts = tiletune.compile(graph("(int64[2] x) => (int64[2] y) { y = Neg(x) }"), name="counts")
    both = dense_package.link(counts)
    assert both.run({"x": np.ones((2, 3), np.float32)}, name="model", time="1ms").outcome == "ok"


def test_the_output_of_a_view_is_its_page(dense):
    tiletune.Model(dense).view(dims={"n": 2}, output="graph.html")
    assert pathlib.Path("graph.html").read_bytes().startswith(b"<!doctype html>")


def test_packages_are_linked_and_described(dense, dense_package):
    both = dense_package.link(tiletune.compile(dense, dims={"n": 2}, name="two"))
    assert [model.name for model in both.models] == ["model", "two"]
    document = both.descriptions()
    document["models"][1]["inputs"][0].update(name="rows", description="Größe")
    session = tiletune.Session(both.describe(document), name="two")
    assert (session.inputs[0].name, session.inputs[0].description) == ("rows", "Größe")
    assert both.models[1].inputs[0].name == "x"


def test_a_package_is_timed_checked_profiled_and_drawn(dense, dense_package, graph):
    timing = dense_package.run({"x": X.tolist()}, check=tiletune.Model(dense), time="10ms")
    assert timing.seconds > 0 and timing.max_error < 1e-6
    assert_has_its_fields(timing)
    other = graph("""(float[n,3] x) => (float[n,2] y) <float[3,2] w = {0,0, 0,0, 0,1}> {
        y = MatMul(x, w) }""")
    with pytest.raises(tiletune.JobError, match="wrong_result") as caught:
        dense_package.run({"x": X}, check=tiletune.Model(other))
    assert caught.value.result["max_error"] > 1

    profile = tiletune.Model(dense).profile(dims={"n": 8})
    assert not profile.estimated and profile.layers[0].seconds > 0
    assert "<table>" in profile._repr_html_()
    assert_has_its_fields(profile)
    assert_has_its_fields(profile.layers[0])
    with pytest.warns(tiletune.TiletuneWarning, match="speed is guessed") as warned:
        assert "<svg" in dense_package.view().html
    assert warned[0].filename == __file__


@pytest.mark.parametrize(
    "source", [None, 3, b"\x08\x07", "missing.onnx", ".", __file__, "", "a" * 5000]
)
def test_what_is_no_model_is_refused(source):
    for call in (tiletune.compile, tiletune.Package, tiletune.Session):
        with pytest.raises(tiletune.InputError):
            call(source)
