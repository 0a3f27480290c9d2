"""Writes the wheels into build/packages, for glibc 2.35 and later. deploy/package runs this."""

import os
import platform
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from hook import ROOT, install

WORK = ROOT / "build/wheel"
PREFIX = WORK / "prefix"
# The wheel leaves these to the system.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|z|gcc_s|stdc\+\+)\.so")
# Of ELF's Verneed and Vernaux alike.
ENTRY_BYTES = 16


def run(*words: str | Path, cwd: str | Path = ROOT, **variables: str) -> str:
    tools = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": tools, **variables}
    return subprocess.check_output(words, cwd=cwd, env=environment, text=True)


def bundled_libraries() -> list[Path]:
    listing = run("ldd", *PREFIX.glob("bin/*"))
    found = {Path(path) for path in re.findall(r"=> (\S+)", listing)}
    return sorted(path for path in found if not SYSTEM_LIBRARIES.match(path.name))


def gather_licences(libraries: list[Path]) -> None:
    folder = PREFIX / "share/licences"
    folder.mkdir()
    for library in libraries:
        package = run("dpkg-query", "--search", f"*/{library.resolve().name}").partition(":")[0]
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)


def drop_glibc_2_36(library: Path) -> None:
    """Debian's LLVM needs that version only for arc4random, which the bundled libbsd has too."""
    run("patchelf", "--clear-symbol-version", "arc4random", "--add-needed", "libbsd.so.0", library)
    with library.open("r+b") as file:
        # patchelf leaves the version on the list of those needed, so write that list without it.
        needs = ELFFile(file).get_section_by_name(".gnu.version_r")
        assert isinstance(needs, GNUVerNeedSection)
        table = [(need, list(versions)) for need, versions in needs.iter_versions()]
        file.seek(needs["sh_offset"])
        for need, versions in table:
            kept = [version for version in versions if version.name != "GLIBC_2.36"]
            to_next = ENTRY_BYTES * (1 + len(kept)) if need["vn_next"] else 0
            file.write(struct.pack("=HHIII", 1, len(kept), need["vn_file"], ENTRY_BYTES, to_next))
            for version in kept:
                fields = [version[f"vna_{field}"] for field in ("hash", "flags", "other", "name")]
                file.write(
                    struct.pack("=IHHII", *fields, 0 if version is kept[-1] else ENTRY_BYTES)
                )


def build_wheel(project: Path, arch: str) -> None:
    raw = WORK / f"{project.name}-{arch}"
    variables = {"TILETUNE_ARCH": arch, "TILETUNE_WHEEL_PREFIX": str(PREFIX)}
    run("hatchling", "build", "-t", "wheel", "-d", raw, cwd=project, **variables)
    (wheel,) = raw.glob("*.whl")
    # For another architecture, auditwheel takes no platform, and finds the oldest that will do.
    plat = ["--plat", f"manylinux_2_35_{arch}"] if project == ROOT else []
    run("auditwheel", "repair", *plat, "-z", "9", "--wheel-dir", ROOT / "build/packages", wheel)


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "lib").mkdir(parents=True)
    for old in ROOT.glob("build/packages/*.whl"):
        old.unlink()
    install(PREFIX)
    libraries = bundled_libraries()
    gather_licences(libraries)
    (llvm,) = (library for library in libraries if library.name.startswith("libLLVM"))
    drop_glibc_2_36(Path(shutil.copy(llvm, WORK / "lib")))
    for user in ("bin/tiletune", "lib/libtiletune_jobs.so"):
        run("patchelf", "--set-rpath", WORK / "lib", PREFIX / user)

    build_wheel(ROOT, platform.machine())
    for arch in ("x86_64", "aarch64"):
        build_wheel(ROOT / "deploy/wheel/runtime", arch)


if __name__ == "__main__":
    main()
