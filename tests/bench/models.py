"""Tunes and compiles whole models, and times them in turns with the other runtimes."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import networks
import numpy as np
import runtimes
from exports import LAYERS, example_of, exported
from runtimes import Runner, difference, ratio, time_in_turns

from tuner import BUILD, tiletune

FILES = BUILD / "bench/exported"
EXPORTED = {
    "ResNet-50": "resnet50",
    "MobileNetV3": "mobilenet_v3",
    "MobileNetV2": "mobilenet_v2",
    "ConvNeXt": "convnext",
    "U-Net": "unet",
    "DINOv2": "dinov2",
    "MiniLM": "minilm",
    "Whisper": "whisper_encoder",
    "ResNet-50-int8": "resnet50_int8",
    "MobileNetV3-int8": "mobilenet_v3_int8",
    "MiniLM-int8": "minilm_int8",
} | {name: name for name in LAYERS}
# These have no file for LiteRT.
ONLY_ONNX = {
    "YOLOX": networks.yolox,
    "ResNet-18": networks.resnet18,
    "Silero": networks.deployed("silero_vad.onnx"),
    "GTCRN": networks.deployed("gtcrn_simple.onnx"),
    "DTLN": networks.deployed("dtln_1.onnx"),
}
SETS = {
    "f32": [*(name for name in EXPORTED if "int8" not in name and name not in LAYERS), "YOLOX"],
    "depthwise": [name for name in LAYERS if name.startswith("depthwise")],
    "attention": [name for name in LAYERS if name.startswith("attention")],
    "int8": [name for name in EXPORTED if "int8" in name],
}
PEERS = ["ONNX Runtime", "OpenVINO", "LiteRT"]
# Silero's are 32 ms at 16 kHz, with its context.
DIMS = {"sequence_length": 128, "input_dim1": 576}
INTEGERS = {"input_ids": (100, 1000), "sr": (16000, 16001)}
# Shares of the largest output. Narrow numbers round otherwise in each runtime.
TOLERANCE = 1e-3
NARROW_TOLERANCE = 0.5


def make_input(port: dict[str, Any]) -> Any:
    values = np.random.default_rng(1)
    if port["type"] != "int64":
        return values.normal(size=port["shape"]).astype(port["type"])
    return np.array(values.integers(*INTEGERS.get(port["name"], (1, 2)), port["shape"]))


def file_of(name: str) -> Path:
    if name in EXPORTED:
        return exported(FILES, f"{EXPORTED[name]}.onnx")
    return ONLY_ONNX[name](FILES) if name in ONLY_ONNX else Path(name)


def open_peers(
    name: str, inputs: dict[str, Any], onnx_runtime: Runner, threads: int, precision: str
) -> dict[str, Runner]:
    """Those that can compute it in our precision."""
    peers = {}
    try:
        peers["OpenVINO"] = runtimes.in_openvino(file_of(name), inputs, threads, precision)
    except RuntimeError as error:
        print(f"OpenVINO cannot run {name}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    if precision == "f32":
        peers["ONNX Runtime"] = onnx_runtime
    if precision == "f32" and name in EXPORTED:
        file = exported(FILES, f"{EXPORTED[name]}.tflite")
        peers["LiteRT"] = runtimes.in_litert(file, inputs, threads)
    return peers


def compare(name: str, threads: int, options: argparse.Namespace) -> float:
    """Prints a row of the table, and returns our lead over the fastest peer."""
    model = file_of(name)
    dims = {dim: DIMS.get(dim, 1) for dim in tiletune("model", "stats", model)["missing_dims"]}
    words = [f"--dim={dim}={extent}" for dim, extent in dims.items()]
    inputs = {p["name"]: make_input(p) for p in tiletune("model", "stats", model, *words)["inputs"]}
    if name in EXPORTED:
        inputs = example_of(EXPORTED[name].removesuffix("_int8"))
    words += [f"--threads={threads}", f"--precision={options.precision}"]
    words += ["--fast-math"] * options.fast_math

    def compiled(kind: str, *more: str) -> Path:
        package: Path = options.folder / f"{model.stem}-{threads}-{options.precision}-{kind}.ttpkg"
        tiletune("model", "compile", model, "-o", package, *words, *more)
        return package

    tuning = [f"--tune={options.tune}"] if options.tune else []
    packages = [
        compiled("tuned", f"--db={options.folder / model.stem}.db", *tuning),
        compiled("untuned", f"--db={options.folder}/empty.db"),
    ]
    expected = runtimes.in_onnx_runtime(runtimes.open_session(model, dims, threads), inputs)
    peers = open_peers(name, inputs, expected, threads, options.precision)
    is_narrow = options.precision != "f32" or "int8" in name
    tuned, untuned = (runtimes.in_tiletune(package, inputs) for package in packages)
    runners = {"tiletune": tuned, "untuned": untuned, **peers}
    # Each is held to the nearest of the others: ONNX Runtime's sigmoid is rough where it is small.
    references = [expected, *peers.values()]
    errors = {
        who: min(difference(r.outputs, other.outputs) for other in references if other is not r)
        for who, r in runners.items()
        if any(other is not r for other in references)
    }
    for who, error in errors.items():
        if not error <= (NARROW_TOLERANCE if is_narrow else TOLERANCE):
            print(f"{who} is off by {error:.2g} of the largest output of {name}", file=sys.stderr)
            if who not in PEERS:
                sys.exit(1)
    samples = time_in_turns([runner.call for runner in runners.values()], options.seconds)
    times = dict(zip(runners, samples, strict=True))
    leads = {who: ratio(times[who], times["tiletune"]) for who in times}
    lead = min(leads[peer] for peer in peers)
    cells = [f"{leads[peer]:.2f}" if peer in peers else "" for peer in PEERS]
    cells += [f"{lead:.2f}", f"{leads['untuned']:.2f}", f"{errors['tiletune']:.0e}"]
    time = 1e3 * statistics.median(times["tiletune"])
    print(f"| {name} | {threads} | {time:.3g} ms | {' | '.join(cells)} |", flush=True)
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = ", ".join([*SETS, *EXPORTED, *ONLY_ONNX])
    parser.add_argument("models", nargs="*", default=["f32"], help=f"ONNX files, or {choices}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", default="60s", help="for each package; '' takes the log as it is")
    parser.add_argument("--folder", type=Path, help="keep the logs here, and reuse them")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--fast-math", action="store_true")
    parser.add_argument("--seconds", type=float, default=8, help="of timing, for each row")
    options = parser.parse_args()
    FILES.mkdir(parents=True, exist_ok=True)
    columns = ["tiletune", *PEERS, "lead", "gain of tuning", "difference"]
    print(f"| model | threads | {' | '.join(columns)} |\n|---|{'--:|' * (1 + len(columns))}")
    with tempfile.TemporaryDirectory() as folder:
        options.folder = options.folder or Path(folder)
        options.folder.mkdir(exist_ok=True)
        names = [name for word in options.models for name in SETS.get(word, [word])]
        leads = [compare(name, threads, options) for name in names for threads in options.threads]
    print(f"\nGeometric mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}")


if __name__ == "__main__":
    main()
