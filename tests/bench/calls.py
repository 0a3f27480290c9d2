"""What a call of a tiny model costs from Python, in turns with ONNX Runtime's run()."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser  # type: ignore[import-not-found]
from runtimes import open_session, time_in_turns

import tiletune

SECONDS = 4


def model_of(ports: int) -> tiletune.Model:
    inputs, outputs = (", ".join(f"float[n,8] {xy}{i}" for i in range(ports)) for xy in "xy")
    nodes = " ".join(f"y{i} = Relu(x{i})" for i in range(ports))
    text = f'<ir_version: 8, opset_import: ["" : 17]> g ({inputs}) => ({outputs}) {{ {nodes} }}'
    return tiletune.Model(onnx.parser.parse_model(text))


def compare(name: str, ports: int, rows: list[int], is_writable: bool = True) -> None:
    model = model_of(ports)
    ours = tiletune.Session(model.compile(dims={"n": (min(rows), max(rows))}))
    theirs = open_session(Path(model), {}, 1)
    feeds = [{f"x{i}": np.ones((n, 8), np.float32) for i in range(ports)} for n in rows]
    for array in (array for feed in feeds for array in feed.values()):
        array.flags.writeable = is_writable
    calls: list[Callable[[], Any]] = [
        lambda: [ours.run(feed) for feed in feeds],
        lambda: [theirs.run(None, feed) for feed in feeds],
    ]
    own, peer = time_in_turns(calls, SECONDS)
    cells = [f"{1e6 * statistics.median(times) / len(feeds):.1f} us" for times in (own, peer)]
    ratio = statistics.median(x / y for x, y in zip(own, peer, strict=True))
    print(f"| {name} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


print("| model | tiletune | ONNX Runtime | ratio |\n|---|--:|--:|--:|")
compare("one input and one output", 1, [1])
compare("four of each", 4, [1])
compare("one of each, read-only", 1, [1], is_writable=False)
compare("one of each, a new shape at every call", 1, [1, 2, 3])
