"""One package for every size, in turns with ONNX Runtime and OpenVINO, whose shapes are open."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import networks
import numpy as np
from models import make_input
from runtimes import in_onnx_runtime, open_in_openvino, open_session, ratio, time_in_turns

from tiletune import Session
from tuner import BUILD, tiletune

POSITION = 100


@dataclass
class Case:
    network: Callable[[Path], Path]
    options: str
    sizes: list[dict[str, int]]


def images(network: Callable[[Path], Path]) -> Case:
    sizes = [(96, 96), (160, 160), (224, 224), (240, 320), (448, 448)]
    return Case(
        networks.with_open_size(network),
        "--dim=height=64..512 --dim=width=64..512 --usual=height=224 --usual=width=224",
        [{"height": height, "width": width} for height, width in sizes],
    )


CASES = {
    "MiniLM": Case(
        networks.minilm,
        "--dim=batch_size=1..8 --dim=sequence_length=1..512 --usual=sequence_length=16/128",
        [{"batch_size": 1, "sequence_length": n} for n in (1, 4, 9, 16, 37, 64, 128, 250, 512)],
    ),
    "MobileNetV2": images(networks.mobilenet_v2),
    "ResNet-18": images(networks.resnet18),
}


def build(model: Path, name: str, words: list[str], threads: int, options: Any) -> Path:
    package: Path = options.folder / f"{name}.ttpkg"
    words = [*words, f"--threads={threads}", f"--db={options.folder / name}.db"]
    words += [f"--tune={options.tune}"] if options.tune else []
    tiletune("model", "compile", model, "-o", package, *words)
    return package


def compare(name: str, threads: int, files: Path, options: Any) -> list[list[float]]:
    """For each size: the lead over each peer, and perhaps the time over the exact package's."""
    case, rows = CASES[name], []
    model = case.network(files)
    package = build(model, name, case.options.split(), threads, options)
    ours = Session(package)
    session, request = open_session(model, {}, threads), open_in_openvino(model, threads)
    for size in case.sizes:
        dims = [f"--dim={dim}={extent}" for dim, extent in size.items()]
        ports = tiletune("model", "stats", model, *dims)["inputs"]
        inputs = {port["name"]: make_input(port) for port in ports}
        expected = session.run(None, inputs)
        for x, y in zip(ours.run(inputs).values(), expected, strict=True):
            if not np.abs(x - y).max() <= 1e-3 * np.abs(y).max():
                sys.exit(f"{name} is wrong at {size}")
        request.infer(inputs)
        calls: list[Callable[[], Any]] = [partial(ours.run, inputs)]
        calls += [in_onnx_runtime(session, inputs).call, request.infer]
        bulk = ""
        if options.exact:
            fixed = build(model, f"{name}-exact", dims, threads, options)
            exact = Session(fixed)
            calls.append(partial(exact.run, inputs))
            bulk = f" {package.stat().st_size / fixed.stat().st_size:.2f} |"
        own, *others = time_in_turns(calls, options.seconds)
        rows.append([ratio(peer, own) for peer in others[:2]] + [ratio(own, t) for t in others[2:]])
        cells = " | ".join(f"{cell:.2f}" for cell in rows[-1])
        shape, time = "x".join(map(str, size.values())), 1e3 * statistics.median(own)
        print(f"| {name} | {threads} | {shape} | {time:.3g} ms | {cells} |{bulk}", flush=True)
    return rows


def compare_bounds(threads: int, files: Path, options: Any) -> None:
    model, x = networks.decoder(files), {"x": np.ones((1, 1, 256), np.float32)}

    def step(bound: int) -> Callable[[], None]:
        words = [f"--dim=past=0..{bound - 1}", "--state=present.*=past.*"]
        session = Session(build(model, "decoder", words, threads, options))
        for _ in range(POSITION):
            session.run(x)

        def again() -> None:
            session.reset(keep=POSITION)
            session.run(x)

        return again

    large, small = time_in_turns([step(4096), step(128)], options.seconds)
    print(
        f"A decoder's step at position {POSITION}, on {threads} of the cores, takes "
        f"{1e6 * statistics.median(large):.0f} us with a bound of 4096: "
        f"{ratio(large, small):.2f} times as long as with 128"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(CASES)} and decoder")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", default="60s", help="for each package; '' takes the log as it is")
    parser.add_argument("--exact", action="store_true", help="also a package for each size")
    parser.add_argument("--folder", type=Path, help="keep the logs here, and reuse them")
    parser.add_argument("--seconds", type=float, default=4, help="of timing, for each row")
    options = parser.parse_args()
    files = BUILD / "bench/models"
    files.mkdir(parents=True, exist_ok=True)
    names = options.models or [*CASES, "decoder"]
    columns = ["lead over ONNX Runtime", "lead over OpenVINO"]
    columns += ["time over exact", "bytes over exact"] * options.exact
    print(f"| model | threads | size | tiletune | {' | '.join(columns)} |")
    print("|---|" + "--:|" * (3 + len(columns)))
    with tempfile.TemporaryDirectory() as folder:
        options.folder = options.folder or Path(folder)
        for name, threads in ((n, t) for n in names for t in options.threads):
            if name == "decoder":
                compare_bounds(threads, files, options)
                continue
            means = zip(*compare(name, threads, files, options), strict=True)
            cells = " | ".join(f"**{statistics.geometric_mean(each):.2f}**" for each in means)
            print(f"| {name} | {threads} | geometric mean | | {cells} |", flush=True)


if __name__ == "__main__":
    main()
