"""Puts an install of the product inside the Python package, building it first if need be."""

import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[2]


def install(prefix: Path) -> Path:
    def cmake(*words: str | Path) -> None:
        subprocess.run(["cmake", *words], cwd=ROOT, check=True)

    shutil.rmtree(prefix, ignore_errors=True)
    if not (ROOT / "build/build.ninja").exists():
        cmake("--preset", "default", "-DCMAKE_UNITY_BUILD=ON")
    cmake("--build", "build", "--target", "tiletune")
    for component in ("Unspecified", "python"):
        cmake("--install", "build", "--prefix", prefix, "--component", component, "--strip")
    if (ROOT / "build/agents").exists():
        shutil.copytree(ROOT / "build/agents", prefix / "lib/tiletune/agents")
    return prefix


class ProductHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("in a checkout, build it and put build/python on PYTHONPATH instead")
        # portable.py brings an install of its own.
        prefix = os.environ.get("TILETUNE_WHEEL_PREFIX") or install(ROOT / "build/wheel/prefix")
        build_data["force_include"][str(prefix)] = "tiletune"
        # Python reaches the libraries through ctypes, so any version of it will do.
        build_data.update(pure_python=False, tag=f"py3-none-linux_{platform.machine()}")
