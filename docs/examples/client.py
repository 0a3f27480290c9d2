"""A client of an agent: lists its devices, and checks and times a program. See docs/protocol.md.

tiletune show dense:m=4,n=8,k=16 --agent agent.json --emit program > program.json
python3 docs/examples/client.py proto agent.json program.json

It needs protoc, flatc, and the Python packages grpcio, protobuf, numpy and xxhash.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import-untyped]
import numpy as np
import xxhash  # type: ignore[import-not-found]
from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]

M, N, K = 4, 8, 16
PROTOCOL_VERSION = 7
CHUNK_BYTES = 1 << 20


class Agent:
    """A real client would generate code from the protocol files. This one reads them as it runs."""

    def __init__(self, protocol: Path, pairing: dict[str, str], scratch: Path) -> None:
        self.protocol = protocol
        self.scratch = scratch
        listing = scratch / "agent.set"
        subprocess.run(["protoc", f"-I{protocol}", f"-o{listing}", "agent.proto"], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(listing.read_bytes()).file
        self.types = message_factory.GetMessages(files)
        self.token = [("authorization", f"Bearer {pairing['token']}")]
        self.channel = grpc.secure_channel(
            pairing["address"],
            grpc.ssl_channel_credentials(pairing["certificate"].encode()),
            [("grpc.ssl_target_name_override", "tiletune-agent"), ("grpc.enable_http_proxy", 0)],
        )

    def call(self, method: str, sends: str, gets: str, *requests: dict[str, Any]) -> Iterator[Any]:
        """On the wire, a single message is a stream of one."""
        sent, got = self.types[f"tiletune.v1.{sends}"], self.types[f"tiletune.v1.{gets}"]
        rpc = self.channel.stream_stream(
            f"/tiletune.v1.Agent/{method}", sent.SerializeToString, got.FromString
        )
        yield from rpc((sent(**fields) for fields in requests), metadata=self.token)

    def describe(self) -> Any:
        (description,) = self.call(
            "Describe", "DescribeRequest", "Description", {"with_gpus": True}
        )
        return description

    def put(self, blob: bytes) -> str:
        name: str = xxhash.xxh3_128_hexdigest(blob)
        chunks = [
            {"hash": name, "total_bytes": len(blob), "data": blob[start : start + CHUNK_BYTES]}
            for start in range(0, len(blob), CHUNK_BYTES)
        ]
        list(self.call("PutBlob", "BlobChunk", "PutBlobReply", *chunks))
        return name

    def run(self, job: dict[str, Any]) -> Any:
        (self.scratch / "job.json").write_text(json.dumps(job))
        self.flatc("Job", ["--binary"], self.scratch / "job.json")
        request = {"job": (self.scratch / "job.bin").read_bytes()}
        replies = list(self.call("Run", "RunRequest", "RunReply", request))
        if replies[0].missing_blobs:
            sys.exit("the agent has dropped a blob; put it again")
        (self.scratch / "report.bin").write_bytes(b"".join(r.report_chunk for r in replies))
        as_json = ["--json", "--strict-json", "--defaults-json", "--raw-binary"]
        self.flatc("Report", as_json, "--", self.scratch / "report.bin")
        return json.loads((self.scratch / "report.json").read_text())

    def flatc(self, table: str, options: list[str], *files: str | Path) -> None:
        command: list[str | Path] = ["flatc", *options, "--root-type", f"tiletune.fb.{table}"]
        subprocess.run(
            [*command, "-o", self.scratch, self.protocol / "job.fbs", *files], check=True
        )


def make_job(agent: Agent, program: Any, core: int) -> dict[str, Any]:
    # Small whole numbers sum exactly in any order, so the check needs no tolerances.
    random = np.random.default_rng(0)
    data = random.integers(-9, 9, (M, K)).astype("<f4")
    weight = random.integers(-9, 9, (N, K)).astype("<f4")
    case = {
        "name": "whole numbers",
        "sources": [
            {"buffer": "data", "blob": agent.put(data.tobytes())},
            {"buffer": "weight", "blob": agent.put(weight.tobytes())},
        ],
        "expectations": [
            {
                "buffer": "out",
                "values_blob": agent.put((data @ weight.T).tobytes()),
                "shape": [M, N],
            }
        ],
    }
    return {
        "programs": [program],
        "cases": [case],
        "checks": [{"program": 0, "case_index": 0, "placement": "GuardAfter"}],
        "timing": {"case_index": 0, "rounds": 5, "sample_seconds": 0.001},
        "cores": [core],
        "call_limit_seconds": 10,
    }


def main() -> None:
    protocol, pairing, program = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        agent = Agent(protocol, json.loads(pairing.read_text()), Path(scratch))
        machine = agent.describe()
        if machine.oldest_protocol_version > PROTOCOL_VERSION:
            sys.exit("the agent no longer speaks this client's protocol")
        print(f"cpu: {machine.arch}, cores {list(machine.allowed_cores)}")
        for index, gpu in enumerate(machine.gpus):
            print(f"vulkan:{index}: {gpu.facts['deviceName']}")
        job = make_job(agent, json.loads(program.read_text()), machine.allowed_cores[-1])
        report = agent.run(job)
    if "failure" in report:
        sys.exit(report["failure"]["detail"])
    print(f"right, in {np.median(report['samples'][0]['seconds']) * 1e9:.0f} ns")


if __name__ == "__main__":
    main()
