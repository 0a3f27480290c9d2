"""The manual's examples that need PyTorch, as they stand there."""

import pathlib
import re
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[3]


def run(page, folder):
    pytest.importorskip("torchvision")
    script = "".join(re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S))
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)


def test_the_readme_times_a_package(tmp_path):
    assert float(run("README.md", tmp_path)) > 0


def test_the_pytorch_tutorial_matches_onnx_runtime(tmp_path):
    said = run("docs/tutorials/pytorch.md", tmp_path)
    assert float(re.search(r"relative error: (\S+)", said)[1]) < 1e-4
    assert re.search(r"tiletune: .* ms\nONNX Runtime: .* ms\n", said)
    assert re.search(r"features\.\d+\.conv\S* +Conv\+Clip", said)
