"""Tests of the Python package. They run in the build tree, and again on the installed wheel."""

import contextlib
import os
import pathlib
import subprocess
import sys
import time

import onnx.parser
import pytest

import tiletune

PROGRAMS = tiletune.PREFIX / "bin"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILETUNE_DB", raising=False)


@pytest.fixture(scope="session")
def graph():
    """From ONNX's text to a ModelProto."""
    header = '<ir_version: 8, opset_import: ["" : 17]>\ng '
    return lambda text: onnx.parser.parse_model(header + text)


@pytest.fixture(scope="session")
def dense(graph):
    return graph("""(float[n,3] x) => (float[n,2] y) <float[3,2] w = {1,2, 3,4, 5,-6}> {
        p = MatMul(x, w)  y = Relu(p) }""")


@pytest.fixture(scope="session")
def dense_package(dense):
    return tiletune.compile(dense, dims={"n": (0, 64)})


@pytest.fixture(scope="session")
def cache_package(graph):
    """It returns the sum of all that it has been given."""
    model = graph("""(float[new,2] x, float[old,2] past) => (float[2] y, float[all,2] present) {
        present = Concat<axis=0>(past, x)  axes = Constant<value_ints=[0]>()
        y = ReduceSum<keepdims=0>(present, axes) }""")
    return tiletune.compile(model, dims={"new": (1, 4), "old": (0, 6)}, state={"present": "past"})


@pytest.fixture
def command():
    return lambda *words: subprocess.run(
        [PROGRAMS / "tiletune", *words], capture_output=True, text=True
    )


@pytest.fixture
def python():
    """Starts a script in an interpreter of its own."""
    with contextlib.ExitStack() as stack:

        def start(script, *words, **how):
            how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **how}
            process = subprocess.Popen([sys.executable, "-c", script, *words], **how)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def phone(tmp_path, monkeypatch):
    """An emulated one, behind a stand-in for adb."""
    home = tmp_path / "phones"
    home.mkdir()
    (home / "adb").symlink_to(pathlib.Path(__file__).resolve().parents[1] / "support/adb.py")
    (home / "devices").write_text("8AB\tdevice\tarm64-v8a\tPixel 8\tcortex-a76\n")
    monkeypatch.setenv("PHONES", str(home))
    monkeypatch.setenv("PATH", f"{home}:{os.defpath}")
    monkeypatch.setenv("ANDROID_SERIAL", "")
    return "adb://"


@pytest.fixture
def daemon(tmp_path):
    """An agent that clients share, as its pairing file."""
    words = [PROGRAMS / "tiletune-agent", "--listen", "127.0.0.1:0", "--state", tmp_path / "state"]
    pairing = tmp_path / "state/agent.json"
    with subprocess.Popen(words) as agent:
        while not pairing.exists():
            assert agent.poll() is None
            time.sleep(0.02)
        yield pairing
        agent.terminate()
