"""Builds the product for a wheel, and installs it inside the Python package."""

import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProductHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("in a checkout, build it and put build/python on PYTHONPATH instead")
        build = Path(self.root) / "build"
        prefix = build / "wheel/prefix"
        shutil.rmtree(prefix, ignore_errors=True)
        if not (build / "build.ninja").exists():
            self.cmake("--preset", "default", "-DCMAKE_UNITY_BUILD=ON")
        self.cmake("--build", build, "--target", "tiletune")
        for component in ("Unspecified", "python"):
            self.cmake("--install", build, "--prefix", prefix, "--component", component, "--strip")

        # deploy/package makes the last two. A wheel from a git URL has neither.
        parts = {
            prefix: "tiletune",
            build / "agents": "tiletune/lib/tiletune/agents",
            build / "wheel/licences": "tiletune/share/licences",
        }
        build_data["force_include"].update({str(p): to for p, to in parts.items() if p.exists()})
        # Python reaches the libraries through ctypes, so any version of it will do.
        build_data.update(pure_python=False, tag=f"py3-none-linux_{platform.machine()}")

    def cmake(self, *words: str | Path) -> None:
        subprocess.run(["cmake", *words], cwd=self.root, check=True)
