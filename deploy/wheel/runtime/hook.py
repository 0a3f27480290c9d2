"""Adds the runtime library that deploy/build-agent has built for $TILETUNE_ARCH."""

import os
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RuntimeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        arch = os.environ["TILETUNE_ARCH"]
        library = Path(self.root).parents[2] / "build/agents" / arch / "libtiletune_runtime.so"
        build_data["force_include"][str(library)] = f"tiletune/lib/{library.name}"
        build_data.update(pure_python=False, tag=f"py3-none-linux_{arch}")
