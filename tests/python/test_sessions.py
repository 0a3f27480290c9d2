import concurrent.futures
import os
import pathlib
import random
import threading
import tracemalloc

import numpy as np
import pytest

import tiletune

W = np.array([[1, 2], [3, 4], [5, -6]], np.float32)
X = np.arange(12, dtype=np.float32).reshape(4, 3)


def expected(x):
    return np.maximum(np.asarray(x, np.float32) @ W, 0).tolist()


@pytest.fixture(params=["in process", "agent"])
def where(request):
    return {"agent": request.getfixturevalue("daemon")} if request.param == "agent" else {}


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_layout_gives_the_same_result(dense_package, where):
    frozen = X.copy()
    frozen.flags.writeable = False
    misaligned = np.frombuffer(bytearray(b"\0" + X.tobytes()), np.float32, offset=1).reshape(4, 3)
    with tiletune.Session(dense_package, **where) as session:
        (x,), (y,) = session.inputs, session.outputs
        assert (x.name, x.shape, x.max_shape, x.dtype) == ("x", ("n", 3), (64, 3), np.float32)
        assert y.shape == ("n", 2)
        for value in [X, X[::-2], X[:0], np.asfortranarray(X), frozen, misaligned, X.tolist()]:
            assert session.run({"x": value})["y"].tolist() == expected(value)
        for value in [X.astype(">f4"), X.astype("f2"), OnlyDLPack(X), memoryview(X)]:
            assert session.run({"x": value})["y"].tolist() == expected(X)


def test_wrong_inputs_are_named_and_the_session_goes_on(dense_package, where):
    session = tiletune.Session(dense_package, **where)
    for inputs, message in [
        ({}, "the input 'x' is missing"),
        ({"x": X, "z": X}, "there is no input 'z'"),
        ([X], "give the inputs as a dict"),
        (X, "give the inputs as a dict"),
        ({"x": X.astype("f8")}, "'x' is float64, but must be float32"),
        ({"x": X.astype("i2")}, "'x' is int16, but must be float32"),
        ({"x": X[0]}, r"'x' has the shape \[3\]"),
        ({"x": X.T}, "axis 1 of 'x' is 4, but it is fixed at 3"),
        ({"x": np.zeros((65, 3), "f4")}, "'n' is 65"),
        ({"x": None}, "not an array of real numbers"),
        ({"x": [[1, 2, 3], [4]]}, "cannot read 'x' as an array"),
    ]:
        with pytest.raises(tiletune.InputError, match=message):
            session.run(inputs)
        assert session.run({"x": X})["y"].tolist() == expected(X)
    session.close()
    with pytest.raises(tiletune.InputError, match="closed"):
        session.run({"x": X})


def test_whole_numbers_are_converted_only_if_they_fit(graph):
    package = tiletune.compile(graph("(int8 x) => (int8 y) { y = Neg(x) }"))
    session = tiletune.Session(package)
    assert session.run({"x": 100})["y"] == -100
    for value in (300, 1.5, np.int64(1)):
        with pytest.raises(tiletune.InputError, match="must be int8"):
            session.run({"x": value})


def test_an_input_is_not_copied(graph):
    model = graph("(float[1000000] x) => (float y) { y = ReduceMax<keepdims=0>(x) }")
    session = tiletune.Session(tiletune.compile(model))
    x = np.ones(2_000_000, np.float32)

    def peak(value):
        tracemalloc.start()
        session.run({"x": value})
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert max(peak(x[:1_000_000]), peak(OnlyDLPack(x[1_000_000:]))) < 4_000_000 <= peak(x[::2])


def test_an_output_has_the_size_that_the_data_decides(graph, where):
    package = tiletune.compile(graph("(float[2,3] x) => (int64[2,k] y) { y = NonZero(x) }"))
    session = tiletune.Session(package, **where)
    assert session.outputs[0].max_shape == (2, 6)
    for x in (X[:2] * 0, X[:2], X[:2] % 2, X[2:]):
        assert np.array_equal(session.run({"x": x})["y"], np.nonzero(x))


def test_hardmax_along_an_axis_that_may_be_empty(graph):
    model = graph("(float[2,n] x) => (float[2,n] y) { y = Hardmax(x) }")
    session = tiletune.Session(tiletune.compile(model, dims={"n": (0, 3)}))
    assert session.run({"x": X[:2, :0]})["y"].shape == (2, 0)
    assert session.run({"x": [[-3, -1], [-1, -1]]})["y"].tolist() == [[0, 1], [1, 0]]


def test_state_is_kept_cut_back_and_reset(cache_package, where):
    session = tiletune.Session(cache_package, **where)

    def feed(*rows):
        return session.run({"x": [[row, row] for row in rows]})["y"][0]

    session.reset()
    assert [feed(1, 2), feed(4), feed(8, 16, 32, 64)] == [3, 7, 127]
    with pytest.raises(tiletune.InputError, match="'old'"):
        feed(1)
    for keep in (8, -1, 1.5, 2**70):
        with pytest.raises(tiletune.InputError):
            session.reset(keep=keep)
    session.reset(keep=2)
    assert feed(100) == 103
    session.reset()
    assert feed(5) == 5


def test_threads_share_a_session_or_use_clones(dense_package, cache_package):
    shared = tiletune.Session(dense_package, threads=2)
    first = tiletune.Session(cache_package)
    first.run({"x": [[9, 9]]})

    def work(n):
        own = first.clone()
        for _ in range(200):
            assert shared.run({"x": X[:n]})["y"].tolist() == expected(X[:n])
        return own.run({"x": [[n, n]]})["y"][0]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 1, 2, 3]


def test_a_run_releases_the_gil_and_a_loop_ends_at_its_limit(graph):
    # The loop goes round until another thread changes its input.
    model = graph("""(bool[1] flags, int64 at) => (int64 y) {
        go = Constant<value = bool {1}>()
        y = Loop("", go, at) <body = b (int64 i, bool c, int64 v) => (bool again, int64 w) {
          again = Gather(flags, v)  w = Mul(v, v) }> }""")
    package = tiletune.compile(model)
    inputs = {"flags": np.ones(1, bool), "at": 0}
    with pytest.raises(tiletune.InputError, match="time limit"):
        tiletune.Session(package, time_limit=0.05).run(inputs)
    session = tiletune.Session(package, time_limit=60)
    threading.Timer(0.2, inputs["flags"].fill, [False]).start()
    assert session.run(inputs)["y"] == 0


def test_a_forked_child_runs_a_session_and_leaves_its_parents_files(dense, python):
    tiletune.Model(dense).save("m.onnx")
    script = """
import os, sys, tiletune
package = tiletune.compile("m.onnx", dims={"n": 1})
session = tiletune.Session(package, threads=2)
session._turn.acquire()  # As by a thread that is in a run.
if child := os.fork():
    print(os.waitpid(child, 0)[1], os.path.exists(package))
else:
    print(session.run({"x": [[1, 1, 1]]})["y"], tiletune.devices()[0].kind)
"""
    assert python(script).communicate()[0] == "[[9. 0.]] cpu\n0 True\n"


def test_a_model_runs_on_the_gpu(dense, where):
    package = tiletune.compile(dense, dims={"n": (1, 8)}, device="vulkan")
    session = tiletune.Session(package, **where)
    assert "vulkan" in session.device
    assert session.run({"x": X})["y"].tolist() == expected(X)


def test_two_sessions_run_on_one_phone(dense, graph, phone):
    counter = graph("(float x, float s) => (float y, float t) { t = Add(x, s)  y = Neg(t) }")
    package = tiletune.compile(dense, dims={"n": 4}, agent=phone)
    with pytest.raises(tiletune.Error, match="aarch64"):
        tiletune.Session(package)
    summing = tiletune.compile(counter, state={"t": "s"}, agent=phone)
    with tiletune.Session(package, agent=phone) as a, tiletune.Session(summing, agent=phone) as b:
        for step in (1, 2):
            assert a.run({"x": X})["y"].tolist() == expected(X)
            assert b.run({"x": 1})["y"] == -step
    assert not list(pathlib.Path(os.environ["PHONES"]).glob("forward*"))


def test_sessions_with_no_state_take_turns_on_a_shared_agent(dense_package, daemon):
    first = tiletune.Session(dense_package, agent=daemon)
    for session in [first, first.clone()] * 2:
        assert session.run({"x": X})["y"].tolist() == expected(X)


def test_a_child_of_a_process_with_an_agent_refuses_jobs(dense_package, daemon, python):
    script = """
import os, sys, tiletune
session = tiletune.Session(sys.argv[1], agent=sys.argv[2])
if not os.fork():
    tiletune.devices()
os.wait()
print(session.run({"x": [[1, 1, 1]]})["y"])
"""
    out, err = python(script, dense_package, daemon).communicate()
    assert out == "[[9. 0.]]\n" and "was forked while" in err


def test_a_damaged_package_is_refused(dense_package):
    whole, draw = pathlib.Path(dense_package).read_bytes(), random.Random(1)
    for cut in [0, *draw.sample(range(len(whole) - 64), 20)]:
        pathlib.Path("cut.ttpkg").write_bytes(whole[:cut])
        with pytest.raises(tiletune.InputError):
            tiletune.Session("cut.ttpkg")
