"""Checks that includes point only downwards, and that the worker's side stays free of gRPC."""

import re
import sys
from pathlib import Path

# Within a group, a folder may include those after it.
GROUPS = {
    "tuner": [
        *["python", "cli", "options", "api", "report", "export"],
        *["model", "search", "measure", "log", "fleet"],
    ],
    "kernels": ["program", "llvm", "spirv", "ops", "gen", "ir", "space", "map", "target"],
    "agent": ["daemon", "worker", "runtime"],
    "proto": [],
    "common": [],
}
MAY_ALSO_INCLUDE = {
    "tuner": {"kernels", "proto", "common"},
    "kernels": {"proto", "common"},
    "agent": {"proto", "common"},
    "proto": {"common"},
    "common": set(),
}
# Only these folders may use a library.
LIBRARIES = {
    r"grpc|proto/agent\.": ("tuner/fleet", "agent/daemon"),
    r"google/protobuf": ("tuner/fleet", "tuner/model/onnx", "agent/daemon"),
    r"onnx_format": ("tuner/model/onnx",),
    r"sqlite3": ("tuner/log",),
    r"llvm/|lld/": ("kernels/llvm",),
    r"glslang/|spirv-tools/": ("kernels/spirv",),
    r"vulkan/": ("agent/runtime",),
    r"toml\+\+/": ("tuner/api/custom/toml.cc",),
    r"spdlog/": ("agent/daemon",),
    r"CLI/": ("tuner/cli/parser.cc", "agent/daemon"),
}


def is_allowed(source: Path, header: str, is_ours: bool) -> bool:
    for pattern, folders in LIBRARIES.items():
        if re.match(pattern, header) and not source.as_posix().startswith(folders):
            return False
    group, folder = source.parts[:2]
    other_group, _, rest = header.partition("/")
    if not is_ours or not rest:
        return True
    if source.is_relative_to("tuner/export/glue") and header.startswith("agent/runtime/"):
        return True  # The glue is the runtime's own C.
    if other_group != group:
        return other_group in MAY_ALSO_INCLUDE[group]
    order = GROUPS[group]
    return not order or rest.partition("/")[0] in order[order.index(folder) :]


def main() -> int:
    sources = [path for group in GROUPS for path in Path(group).rglob("*.[ch]*")]
    sources = [path for path in sources if path.suffix != ".pyc"]
    faults = [
        f"{source}: must not include {header}"
        for source in sources
        for quote, header in re.findall(r'^#include ([<"])(.*?)[>"]', source.read_text(), re.M)
        if not is_allowed(source, header, quote == '"')
    ]
    print("\n".join(faults) or f"The includes of {len(sources)} files point downwards")
    return 1 if faults or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
