"""Runs clang-tidy on each C++ file, unless it has passed with the same sources and settings."""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tiletune-tidy"
# The flags are GCC's, and to Clang every stable_sort of libstdc++ 12 looks deprecated.
SILENCED = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]
TIDY = ["clang-tidy-19", "--quiet", "-p", str(BUILD), *SILENCED]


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


def check(entry: dict[str, str], settings: str) -> bool:
    stamp = PASSED / fingerprint(entry, settings)
    if stamp.exists():
        return True
    done = subprocess.run([*TIDY, entry["file"]], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    settings = output_of(TIDY[0], "--version") + digest(Path(".clang-tidy")) + repr(TIDY)
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if entry["file"].endswith(".cc") and not Path(entry["file"]).is_relative_to(BUILD)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(functools.partial(check, settings=settings), entries))
    print(f"clang-tidy passed {sum(results)} of {len(results)} files")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
