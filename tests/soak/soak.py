"""Tunes on three agents on loopback while things go wrong, and then audits what is left.

Example: tests/soak/run --trials 20000 --faults 200
"""

import argparse
import asyncio
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from signal import SIGKILL

from agents import Agent
from audit import Ledger, check_memory
from faults import Faults
from machine import OWN_MOUNTS, Disk, can_mount, megabytes_of, processes_in
from own_kernels import FOLDER, write_kernel
from tuners import LOG, Search, Tuner

AGENTS = ["a", "b", "c"]
TUNERS = 2
MOST_TRIALS_A_SEARCH = 400
# With no trial finished.
HANG_SECONDS = 120
# From here on a campaign is long: it has faults that outlast keepalives, and judges memory.
LONG_TRIALS = 5000


class Campaign:
    def __init__(self, options: argparse.Namespace, folder: Path, disk: Disk) -> None:
        self.options = options
        self.folder = folder
        self.disk = disk
        self.dice = random.Random(options.seed)
        self.is_long = options.trials >= LONG_TRIALS
        self.searches: list[Search] = []
        self.agents = [Agent(options.programs, folder, name) for name in AGENTS]
        self.tuners = [Tuner(options.programs, folder, AGENTS) for _ in range(TUNERS)]
        self.ledger = Ledger(folder / LOG)
        self.struck: Counter[str] = Counter()
        self.megabytes: list[float] = []

    def draw_search(self, index: int, trials: int) -> Search:
        dice = self.dice
        if index % 4 == 1:
            # A blocking call, so it must not go through a link.
            agent = f"{AGENTS[0]}/agent.json"
            argument, workload = write_kernel(
                self.options.programs, self.folder, agent, 100 * index
            )
        else:
            argument = f"dense:m={dice.randint(40, 120)},n={dice.randint(70, 200)},k={130 + index}"
            workload = argument
        return Search(argument, workload, dice.randrange(1000), trials)

    def trials_shown(self) -> int:
        return sum(search.shown for search in self.searches)

    async def tune(self, tuner: Tuner, waiting: list[Search]) -> None:
        while waiting:
            search = waiting.pop()
            is_done = False
            while not is_done:
                is_done = await tuner.attempt(search)
                while self.disk.is_full:
                    await asyncio.sleep(0.1)
                if search.shown > 0:
                    self.ledger.check_nothing_lost(search)
            search.shown = search.trials

    async def strike(self, kind: Callable[[], Awaitable[bool]]) -> None:
        for _ in range(50):
            if await kind():
                self.struck[kind.__name__.replace("_", " ")] += 1
                return
            await asyncio.sleep(0.1)

    async def make_trouble(self, tasks: asyncio.TaskGroup) -> None:
        """The kinds are dealt like cards, at even steps through the trials."""
        longest = 25 if self.is_long else 3
        faults = Faults(self.folder, self.agents, self.tuners, self.disk, self.dice, longest)
        deck = (faults.kinds() * self.options.faults)[: self.options.faults]
        self.dice.shuffle(deck)
        for i, kind in enumerate(deck):
            while self.trials_shown() < 0.9 * self.options.trials * (i + 1) / len(deck):
                await asyncio.sleep(0.05)
            tasks.create_task(self.strike(kind))

    async def watch(self) -> None:
        shown, since = 0, time.monotonic()
        while True:
            await asyncio.sleep(0.25)
            self.megabytes.append(megabytes_of(self.agents[0].daemon.pid, "VmRSS"))
            if self.trials_shown() // 1000 > shown // 1000:
                print(
                    f"{self.trials_shown()} trials, {self.struck.total()} faults", file=sys.stderr
                )
            if self.trials_shown() > shown:
                shown, since = self.trials_shown(), time.monotonic()
            last_words = [tuner.said[-300:] for tuner in self.tuners]
            assert time.monotonic() - since < HANG_SECONDS, f"it hangs: {last_words}"

    async def check_nothing_left(self) -> None:
        for agent in self.agents:
            assert agent.daemon.returncode is None, f"agent {agent.name} has died of itself"
            agent.daemon.terminate()
            assert await asyncio.wait_for(agent.daemon.wait(), HANG_SECONDS) == 0
        for _ in range(100):
            if not processes_in(self.folder):
                break
            await asyncio.sleep(0.1)
        else:
            raise AssertionError(
                f"processes are left: {[p.pid for p in processes_in(self.folder)]}"
            )
        shutil.rmtree(self.folder / FOLDER)
        files = {str(p.relative_to(self.folder)) for p in self.folder.rglob("*") if p.is_file()}
        own = [".json", "/agent.json", "/key.pem", "/certificate.pem", "/token"]
        left = files - {LOG, *(name + ending for name in AGENTS for ending in own)}
        assert not left, f"files are left: {left}"

    async def run(self) -> None:
        for agent in self.agents:
            await agent.start()
        count = max(TUNERS, -(-self.options.trials // MOST_TRIALS_A_SEARCH))
        self.searches = [
            self.draw_search(i, -(-self.options.trials // count)) for i in range(count)
        ]
        waiting = list(self.searches)
        async with asyncio.TaskGroup() as watchers:
            watcher = watchers.create_task(self.watch())
            async with asyncio.TaskGroup() as tasks:
                for tuner in self.tuners:
                    tasks.create_task(self.tune(tuner, waiting))
                tasks.create_task(self.make_trouble(tasks))
            watcher.cancel()

        peak = megabytes_of(self.agents[0].daemon.pid, "VmHWM")
        await self.check_nothing_left()
        check = [self.options.programs / "tiletune", "db", "check", "--db", self.ledger.log]
        subprocess.run(check, check=True, stdout=sys.stderr)
        print("trials:", tally(self.ledger.check_whole(self.searches)))
        print("faults:", tally(self.struck))
        print("tuners:", sum(t.starts for t in self.tuners), "for", len(self.searches), "searches")
        print("daemon:", check_memory(self.megabytes, peak, self.is_long))


def tally(counts: Counter[str]) -> str:
    return f"{counts.total()} ({', '.join(f'{name} {n}' for name, n in sorted(counts.items()))})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="of the workloads and the faults")
    parser.add_argument("--programs", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--in-own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.in_own_mounts and can_mount():
        os.execvp(OWN_MOUNTS[0], [*OWN_MOUNTS, sys.executable, *sys.argv, "--in-own-mounts"])
    if not options.in_own_mounts:
        print("The disk will not be filled, as this system allows no user namespaces")

    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="tiletune-soak-") as name:
        folder = Path(name).resolve()
        disk = Disk(folder / "disk", options.in_own_mounts)
        with disk.mounted():
            try:
                asyncio.run(Campaign(options, folder, disk).run())
            finally:
                for process in processes_in(folder):
                    process.signal(SIGKILL)
    print(f"passed in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
