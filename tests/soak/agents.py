"""Real agents, each behind a link that can be cut, stalled or slowed."""

import asyncio
import contextlib
import json
from asyncio import StreamReader, StreamWriter
from pathlib import Path

LOOPBACK = "127.0.0.1"
# Small, so that it is soon full and any further growth is a leak.
CACHE_MB = 2


class Link:
    def __init__(self) -> None:
        self.port = 0
        self.agent_port = 0
        self.delay_seconds = 0.0
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.ends: set[StreamWriter] = set()

    async def open(self) -> None:
        self.server = await asyncio.start_server(self.connect, LOOPBACK, 0)
        self.port = self.server.sockets[0].getsockname()[1]

    def cut(self) -> None:
        for end in self.ends:
            end.transport.abort()

    async def connect(self, from_tuner: StreamReader, to_tuner: StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(to_tuner):
            from_agent, to_agent = await asyncio.open_connection(LOOPBACK, self.agent_port)
            await asyncio.gather(self.carry(from_tuner, to_agent), self.carry(from_agent, to_tuner))

    async def carry(self, source: StreamReader, sink: StreamWriter) -> None:
        self.ends.add(sink)
        with contextlib.suppress(OSError):
            while chunk := await source.read(1 << 16):
                await asyncio.sleep(self.delay_seconds)
                await self.flowing.wait()
                sink.write(chunk)
                await sink.drain()
        # A link that is stalled carries no news of a closing either.
        await self.flowing.wait()
        self.ends.discard(sink)
        sink.close()


class Agent:
    def __init__(self, programs: Path, folder: Path, name: str) -> None:
        self.programs = programs
        self.folder = folder
        self.name = name
        self.link = Link()

    async def start(self) -> None:
        """Writes NAME.json, a pairing file that leads through the link."""
        own_pairing = self.folder / self.name / "agent.json"
        own_pairing.unlink(missing_ok=True)
        self.daemon = await asyncio.create_subprocess_exec(
            self.programs / "tiletune-agent",
            *("--listen", f"{LOOPBACK}:0", "--state", self.name, "--cache-mb", str(CACHE_MB)),
            *("--worker", self.programs / "saboteur-worker"),
            cwd=self.folder,
            stderr=asyncio.subprocess.DEVNULL,
        )
        while not own_pairing.exists():
            assert self.daemon.returncode is None, f"agent {self.name} did not start"
            await asyncio.sleep(0.01)
        pairing = json.loads(own_pairing.read_text())
        self.link.agent_port = int(pairing["address"].split(":")[1])
        if self.link.port == 0:
            await self.link.open()
            pairing["address"] = f"{LOOPBACK}:{self.link.port}"
            (self.folder / f"{self.name}.json").write_text(json.dumps(pairing))
