"""The processes and the disk of a campaign."""

import contextlib
import errno
import os
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A user without root may mount a tmpfs in these.
OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


class Process:
    """Held by a descriptor, so that no signal can reach a stranger who inherits the number."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.folder = os.open(f"/proc/{pid}", os.O_RDONLY)

    def __del__(self) -> None:
        if hasattr(self, "folder"):
            os.close(self.folder)

    def signal(self, number: int) -> bool:
        try:
            signal.pidfd_send_signal(self.folder, number)
        except ProcessLookupError:
            return False
        return True


def processes_in(folder: Path, word: str = "") -> list[Process]:
    """Those that were started there, and have the word in their command."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            process = Process(int(entry.name))
            command = (entry / "cmdline").read_text().split("\0")[:2]
            if (entry / "cwd").readlink() == folder and word in " ".join(command):
                found.append(process)
    return found


def megabytes_of(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def can_mount() -> bool:
    probe = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


@dataclass
class Disk:
    """The log's file system. Only a small one of our own is ever filled."""

    folder: Path
    is_own: bool
    is_full: bool = False

    @contextlib.contextmanager
    def mounted(self) -> Iterator[None]:
        self.folder.mkdir()
        if self.is_own:
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", "size=512m", "-", self.folder], check=True
            )
        try:
            yield
        finally:
            if self.is_own:
                subprocess.run(["umount", "--lazy", self.folder], check=True)

    @contextlib.contextmanager
    def filled(self) -> Iterator[None]:
        assert self.is_own
        ballast = self.folder / "ballast"
        self.is_full = True
        with ballast.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC
        try:
            yield
        finally:
            ballast.unlink()
            self.is_full = False
