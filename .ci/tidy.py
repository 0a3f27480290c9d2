"""Runs clang-tidy on each unit of the build that has not passed with these sources and settings."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tiletune-tidy"
# From this version on, the checks leave other people's headers alone.
TIDY, CLANG = "clang-tidy-22", "clang++-22"
# To Clang, every stable_sort of libstdc++ 12 looks deprecated.
FLAGS = ["-std=c++20", "-DFMT_SHARED", "-Wno-deprecated-declarations"]
HEADERS = {
    "source": ["deploy/cmake/precompiled.h"],
    "tests": ["deploy/cmake/precompiled.h", "tests/support/catch.h"],
}


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=True).stdout


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(entry: dict[str, str], settings: str) -> str:
    """Covers every file that the compiler read, as the build recorded them."""
    target = entry["command"].split(" -o ")[1].split()[0]
    heading, *paths = output_of("ninja", "-t", "deps", target).strip().splitlines()
    if "VALID" not in heading:
        sys.exit(f"{entry['file']} has not been built; run deploy/test first")
    contents = [digest(BUILD / path.strip()) for path in paths]
    return hashlib.sha256(repr([settings, entry["command"], contents]).encode()).hexdigest()


def flags_of(entry: dict[str, str]) -> list[str]:
    """Those of the build's flags that say what the code means, and which warnings it must pass."""
    words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
    wanted = ("-D", "-I", "-isystem", "-Wall", "-Wextra", "-Wshadow", "-Wno-")
    return [word for word in words if word.startswith(wanted)]


def precompile(folder: Path, name: str) -> None:
    header = folder / f"{name}.h"
    header.write_text("".join(f'#include "{Path(file).resolve()}"\n' for file in HEADERS[name]))
    options = ["-x", "c++-header", "-fpch-instantiate-templates", "-o", f"{folder / name}.pch"]
    subprocess.run([CLANG, *FLAGS, *options, header], check=True)


def check(entry: dict[str, str], settings: str, folder: Path) -> bool:
    stamp = PASSED / fingerprint(entry, settings)
    if stamp.exists():
        return True
    name = "tests" if "/tiletune-tests.dir/Unity/" in entry["file"] else "source"
    cpp = [*FLAGS, "-include-pch", f"{folder / name}.pch"]
    flags = ["-std=gnu11"] if entry["file"].endswith(".c") else cpp
    command = [TIDY, "--quiet", entry["file"], "--", *flags, *flags_of(entry)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def is_ours(file: Path) -> bool:
    """A unity file includes several of ours. The rest of the build folder is generated."""
    if file.suffix == ".cxx" and file.parent.name == "Unity":
        return str(BUILD) not in file.read_text()
    return file.suffix in (".c", ".cc") and not file.is_relative_to(BUILD)


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    settings = output_of(TIDY, "--version") + digest(Path(".clang-tidy")) + repr(FLAGS)
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if is_ours(Path(entry["file"]))
    ]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        list(pool.map(functools.partial(precompile, Path(folder)), HEADERS))
        run = functools.partial(check, settings=settings, folder=Path(folder))
        results = list(pool.map(run, entries))
    print(f"clang-tidy passed {sum(results)} of {len(results)} units")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
