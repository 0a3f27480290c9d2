"""Tuners that are started again, as a user would, until their search is done."""

import asyncio
import contextlib
import fcntl
import json
import os
import re
import signal
import struct
import termios
from dataclasses import dataclass
from pathlib import Path

LOG = "disk/tiletune.db"
# What a tuner may give up over, since the campaign does these to it.
FAIR_EXCUSES = re.compile("disk is full|cannot reach|the same command carries on")


@dataclass
class Search:
    # As it is typed, and as the log spells it.
    argument: str
    workload: str
    seed: int
    trials: int
    # The most that a tuner has shown as finished, each of which must be in the log for good.
    shown: int = 0


class Tuner:
    def __init__(self, programs: Path, folder: Path, agents: list[str]) -> None:
        self.folder = folder
        self.command = [str(programs / "tiletune"), "tune", "--json", "--db", LOG]
        self.command += [f"--agent={name}.json" for name in agents]
        self.process: asyncio.subprocess.Process | None = None
        self.said = ""
        self.starts = 0

    def signal(self, number: int) -> bool:
        if self.process is None or self.process.returncode is not None:
            return False
        self.process.send_signal(number)
        return True

    async def attempt(self, search: Search) -> bool:
        """Whether the search is done. Only on a terminal does it show each trial as it ends."""
        screen, terminal = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 500, 0, 0))
        os.set_blocking(screen, False)
        self.said = ""
        self.starts += 1
        self.process = await asyncio.create_subprocess_exec(
            *self.command,
            *(search.argument, "--strategy=random", f"--seed={search.seed}"),
            f"--trials={search.trials}",
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.folder), "TERM": "xterm"},
            stdout=asyncio.subprocess.PIPE,
            stderr=terminal,
        )
        loop = asyncio.get_running_loop()
        loop.add_reader(screen, self.read, screen, search)
        results, _ = await self.process.communicate()
        loop.remove_reader(screen)
        self.read(screen, search)
        os.close(screen)
        os.close(terminal)

        status = self.process.returncode
        if status == 0:
            row = json.loads(results)["results"][0]
            assert row["trials"] == search.trials, f"{search} ended with {row}"
            assert search.shown > 0, f"no progress was read from: {self.said!r}"
            return True
        was_signalled = status in (130, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT)
        last_words = self.said.rpartition("tiletune: ")[2]
        assert was_signalled or (status == 1 and FAIR_EXCUSES.search(last_words)), (
            f"a tuner ended with status {status}: {last_words}"
        )
        return False

    def read(self, screen: int, search: Search) -> None:
        with contextlib.suppress(BlockingIOError):
            while text := os.read(screen, 1 << 16).decode(errors="replace"):
                self.said = (self.said + text)[-2000:]
                counts = map(int, re.findall(r" (\d+) trials?, ", text))
                search.shown = max([search.shown, *counts])
