"""What goes wrong. Each fault mends what it can after a while, and says whether it struck."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

from agents import Agent
from machine import Disk, processes_in
from tuners import Tuner


@dataclass
class Faults:
    folder: Path
    agents: list[Agent]
    tuners: list[Tuner]
    disk: Disk
    dice: random.Random
    longest_seconds: float

    def __post_init__(self) -> None:
        # One fault at a time has each of these, though several faults may overlap.
        self.locks = {name: asyncio.Lock() for name in ["disk", *(a.name for a in self.agents)]}

    def kinds(self) -> list[Callable[[], Awaitable[bool]]]:
        kinds: list[Callable[[], Awaitable[bool]]] = [
            *(self.kill_tuner, self.interrupt_tuner, self.stop_tuner),
            *(self.kill_compiler, self.stop_compiler, self.kill_clang),
            *(self.kill_worker, self.stop_worker),
            *(self.kill_daemon, self.stop_daemon),
            *(self.cut_link, self.stall_link, self.delay_link),
        ]
        return [*kinds, self.fill_disk] if self.disk.is_own else kinds

    async def a_while(self) -> None:
        """Mostly about as long as a call may take, and now and then past leases and keepalives."""
        is_long = self.dice.random() < 0.1
        await asyncio.sleep(self.longest_seconds if is_long else self.dice.uniform(0.1, 3))

    async def stop(self, signal: Callable[[int], bool]) -> bool:
        if not signal(SIGSTOP):
            return False
        await self.a_while()
        signal(SIGCONT)
        return True

    def signaller(self, word: str) -> Callable[[int], bool]:
        found = processes_in(self.folder, word)
        return self.dice.choice(found).signal if found else lambda _: False

    async def kill_tuner(self) -> bool:
        return self.dice.choice(self.tuners).signal(SIGKILL)

    async def interrupt_tuner(self) -> bool:
        return self.dice.choice(self.tuners).signal(self.dice.choice([SIGINT, SIGTERM]))

    async def stop_tuner(self) -> bool:
        return await self.stop(self.dice.choice(self.tuners).signal)

    async def kill_compiler(self) -> bool:
        return self.signaller("--serve-compiles")(self.dice.choice([SIGKILL, SIGTERM]))

    async def stop_compiler(self) -> bool:
        return await self.stop(self.signaller("--serve-compiles"))

    async def kill_clang(self) -> bool:
        return self.signaller("clang")(self.dice.choice([SIGKILL, SIGTERM]))

    async def kill_worker(self) -> bool:
        return self.signaller("saboteur-worker")(self.dice.choice([SIGKILL, SIGTERM]))

    async def stop_worker(self) -> bool:
        return await self.stop(self.signaller("saboteur-worker"))

    async def kill_daemon(self) -> bool:
        # The first is spared, so that a leak has the whole campaign to show.
        agent = self.dice.choice(self.agents[1:])
        async with self.locks[agent.name]:
            agent.daemon.send_signal(self.dice.choice([SIGKILL, SIGTERM]))
            await agent.daemon.wait()
            await self.a_while()
            await agent.start()
        return True

    async def stop_daemon(self) -> bool:
        agent = self.dice.choice(self.agents)
        async with self.locks[agent.name]:
            agent.daemon.send_signal(SIGSTOP)
            await self.a_while()
            agent.daemon.send_signal(SIGCONT)
        return True

    async def cut_link(self) -> bool:
        link = self.dice.choice(self.agents).link
        link.cut()
        return bool(link.ends)

    async def stall_link(self) -> bool:
        agent = self.dice.choice(self.agents)
        async with self.locks[agent.name]:
            agent.link.flowing.clear()
            await self.a_while()
            agent.link.flowing.set()
        return True

    async def delay_link(self) -> bool:
        agent = self.dice.choice(self.agents)
        async with self.locks[agent.name]:
            agent.link.delay_seconds = self.dice.uniform(0.01, 0.5)
            await self.a_while()
            agent.link.delay_seconds = 0
        return True

    async def fill_disk(self) -> bool:
        async with self.locks["disk"]:
            with self.disk.filled():
                await asyncio.sleep(self.dice.uniform(1, 4))
        return True
