"""What Mesa's compilers for Adreno and Mali make of our shaders: registers, spills, instructions.

Nothing runs, and phones ship their vendors' compilers, so this is a proxy. It exits with 1 if a
shader spills.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TILETUNE = HERE.parents[1] / "build/bin/tiletune"
MESA = HERE.parents[1] / "build/bench/mesa"

# Each one's driver, and what makes that take it for the GPU at hand.
GPUS = {
    "adreno-630": ("freedreno", {"FD_GPU_ID": "630"}),
    "adreno-740": ("freedreno", {"FD_GPU_ID": "740"}),
    "mali-g52": ("panfrost", {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}),
    "mali-g610": ("panfrost", {"PAN_GPU_ID": "a867"}),
}
# The compilers take minutes over a shader that spills much.
LIMIT_SECONDS = 30
DTYPES = ["f32", "f16", "f16,acc=f16", "f16w", "bf16", "i8w", "u8", "q4", "q8", "q4,act=i8"]
LAYERS = [
    "conv:h=224,w=224,c=3,n=32,kernel=3,stride=2,pad=1,epilogue=bias+relu",
    "conv:h=56,w=56,c=64,n=64,kernel=3,pad=1,epilogue=bias+residual+relu",
    "conv:h=14,w=14,c=256,n=256,kernel=3,pad=1,epilogue=bias+relu",
    "conv:h=28,w=28,c=128,n=128,kernel=3,pad=1,dtype=u8,epilogue=bias+requant",
    "depthwise:h=56,w=56,c=144,kernel=3,pad=1,epilogue=bias+relu6",
    "depthwise:h=14,w=14,c=384,kernel=7,pad=3",
    "depthwise:h=56,w=56,c=144,kernel=3,pad=1,dtype=u8,epilogue=bias+requant",
    "attention:q=128,kv=128,heads=12,d=32",
    "attention:q=1500,kv=1500,heads=6,d=64",
    "attention:q=1,kv=1024,heads=9,kv_heads=3,d=64",
    "attention:q=512,kv=512,heads=16,d=128,causal=yes",
    "dense:m=128,n=128,k=64,batch=12",
    "dense:m=512,n=512,k=512,layout=kn",
    "packed_dense:m=128,n=1536,k=384,epilogue=bias+gelu",
]


@dataclass(frozen=True)
class Shader:
    workload: str
    config: str
    # Of 32 bits, for a thread. For a Mali, the compiler only says whether 32 are enough.
    registers: int
    spills: int
    instructions: int


def run_driver(gpu: str, files: list[Path]) -> str:
    driver, variables = GPUS[gpu]
    shim = MESA / f"usr/lib/aarch64-linux-gnu/lib{driver}_noop_drm_shim.so"
    variables = {
        **variables,
        "PATH": os.defpath,
        "VK_ICD_FILENAMES": f"{MESA}/usr/share/vulkan/icd.d/{driver}_icd.json",
        "BIFROST_MESA_DEBUG": "shaderdb",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    emulator = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", str(MESA), "-E", f"LD_PRELOAD={shim}"]
    command = [*emulator, str(MESA / "shader_statistics"), *map(str, files)]
    done = subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=LIMIT_SECONDS, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{gpu}: {done.stderr[-1000:]}")
    return done.stderr


def read_statistics(gpu: str, file: Path) -> tuple[int, int, int]:
    """A shader that takes too long is taken to spill once, and has no other figures."""
    try:
        report = run_driver(gpu, [file])
    except subprocess.TimeoutExpired:
        return 0, 1, 0
    if mali := re.search(r"(\d+) inst.* (\d+) threads.* (\d+):\d+ spills", report):
        return 64 // int(mali[2]), int(mali[3]), int(mali[1])
    adreno = {name: int(value) for name, value in re.findall(r"^(.*) = (\d+)$", report, re.M)}
    return 4 * adreno["Registers used"], adreno["STP Count"], adreno["Instruction Count"]


def survey(gpu: str, cases: list[tuple[str, str]]) -> list[Shader]:
    """Each case is a workload and a config, which may be empty."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        facts = json.loads(re.findall("^facts (.*)", run_driver(gpu, []), re.M)[0])
        files = {"/proc/cpuinfo": "processor : 0\n"}
        snapshot = folder / "phone.json"
        snapshot.write_text(json.dumps({"arch": "aarch64", "files": files, "gpus": [facts]}))
        where = ["--device", "vulkan", "--snapshot", str(snapshot), "--db", f"{folder}/none.db"]
        origins: dict[Path, tuple[str, str]] = {}
        for i, (workload, config) in enumerate(cases):
            options = ["--name", f"k{i}", "-o", name, *(["--config", config] if config else [])]
            command = [str(TILETUNE), "export", workload, "--json", *options, *where]
            made = subprocess.run(command, capture_output=True, text=True, check=False)
            if made.returncode != 0:
                sys.exit(f"{workload}: {made.stderr}")
            for file in folder.glob(f"k{i}.*.spv"):
                origins[file] = workload, json.loads(made.stdout)["config"]
        return [Shader(*origin, *read_statistics(gpu, file)) for file, origin in origins.items()]


def benchmark_workloads() -> list[str]:
    with (HERE / "shapes.csv").open() as file:
        shapes = ["m={m},n={n},k={k}".format(**row) for row in csv.DictReader(file)]
    return [f"packed_dense:{shape},dtype={dtype}" for dtype in DTYPES for shape in shapes] + LAYERS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: the benchmark's shapes and types")
    parser.add_argument("--config", default="", help="in place of the default")
    parser.add_argument("--gpu", choices=GPUS, action="append")
    options = parser.parse_args()
    subprocess.run([HERE / "mobile_gpus.sh", MESA], check=True)

    cases = [(workload, options.config) for workload in options.workloads or benchmark_workloads()]
    gpus = options.gpu or list(GPUS)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        surveys = list(pool.map(lambda gpu: survey(gpu, cases), gpus))
    for gpu, shaders in zip(gpus, surveys, strict=True):
        spilling = [shader for shader in shaders if shader.spills > 0]
        print(f"{gpu}: {len(spilling)} of {len(shaders)} shaders spill")
        for s in shaders if options.workloads else spilling:
            figures = f"{s.registers} registers, {s.spills} spills, {s.instructions} instructions"
            print(f"  {s.workload} with {s.config}: {figures}")
    return int(any(shader.spills > 0 for shaders in surveys for shader in shaders))


if __name__ == "__main__":
    sys.exit(main())
