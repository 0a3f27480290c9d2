"""Times language models in turns with llama.cpp and onnxruntime-genai."""

import argparse
import json
import multiprocessing
import random
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import decoder_files as files
import transformers  # type: ignore[import-not-found]
from blocks import limits
from language_peers import Decoder, InGenai, InLlamaCpp, InTiletune, as_gguf

import tiletune
from tuner import BUILD
from tuner import tiletune as command

FILES = BUILD / "bench/language"
# The layers of Qwen2.5-0.5B, and a third more of them to make up for a smaller vocabulary.
LARGER = transformers.LlamaConfig(
    vocab_size=49152,
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=32,
    num_attention_heads=14,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)
SOURCES: dict[str, Callable[[], Path]] = {
    "135M": lambda: files.downloaded(files.SMOL),
    "520M": lambda: files.with_random_weights(LARGER, FILES / "520M"),
}
NEW_TOKENS = 128
# So that the last turn's threads have stopped spinning.
SETTLE_SECONDS = 0.2
OURS = {"tiletune": None, "with an f16 cache": "f16"}
TOKENS = random.Random(0).choices(range(1000, 40_000), k=2048)

Opener = Callable[[], Decoder]


def time_in_turns(
    decoders: dict[str, Decoder], kept: int, runs: list[list[int]], rounds: int
) -> dict[str, list[float]]:
    """Tokens a second in each round, with so many in the cache at its start.

    No thread is pinned: llama.cpp starts new ones as it goes, which would share their maker's core.
    """
    rates: dict[str, list[float]] = {name: [] for name in decoders}
    for decoder in decoders.values():
        decoder.cut_back(0)
        decoder.feed(TOKENS[: kept + 1])
    for _ in range(rounds):
        for name in random.sample(list(decoders), len(decoders)):
            decoders[name].cut_back(kept)
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            for tokens in runs:
                decoders[name].feed(tokens)
            rates[name].append(sum(map(len, runs)) / (time.perf_counter() - start))
    return rates


def resident_bytes(kind: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{kind}:\s*(\d+)", status)[0])


def first_token(opener: Opener, fills_cache: bool) -> tuple[float, int]:
    """The seconds from opening a model to its first token, and the most memory that it adds."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    decoder = opener()
    decoder.feed(TOKENS[:16])
    seconds = time.perf_counter() - start
    if fills_cache:
        decoder.feed(TOKENS[16:])
    return seconds, resident_bytes("VmHWM") - before


def in_new_process(opener: Opener, fills_cache: bool = False) -> tuple[float, int]:
    """It comes from one that has started no threads, as OpenMP's do not survive a fork."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["decoder_files", "language_peers"])
    with context.Pool(1) as pool:
        return pool.apply(first_token, (opener, fills_cache))


def compare(name: str, threads: int, options: argparse.Namespace) -> None:
    source = SOURCES[name]()
    gguf = as_gguf(source, FILES / f"{name}.gguf")
    built = files.by_builder(source, FILES / f"{name}-int4", "int4", "cpu")
    pruned = files.by_builder(source, FILES / f"{name}-pruned", "int4", "cpu", "prune_lm_head=true")
    last = FILES / f"{name}-last.onnx"
    command("model", "edit", built, "--last", "logits", "1", "-o", last)
    openers: dict[str, Opener] = {}
    for who, state_type in OURS.items():
        package = tiletune.compile(
            last,
            dims=files.DECODER_DIMS,
            state=files.STATE,
            state_type=state_type,
            threads=threads,
            db=FILES / f"{name}.db",
            tune=None if state_type else options.tune or None,
        )
        package.save(path := FILES / f"{name}-{threads}-{state_type or 'f32'}.ttpkg")
        openers[who] = partial(InTiletune, path)
    if not options.alone:
        openers["llama.cpp"] = partial(InLlamaCpp, gguf, threads, False)
        openers["with flash attention"] = partial(InLlamaCpp, gguf, threads, True)
        openers["onnxruntime-genai"] = partial(InGenai, pruned.parent, threads)

    config = json.loads((source / "config.json").read_text())
    head = config["hidden_size"] // config["num_attention_heads"]
    position = 2 * config["num_hidden_layers"] * config["num_key_value_heads"] * head * 4
    ours = command("model", "info", FILES / f"{name}-{threads}-f32.ttpkg")["models"][0]["targets"][
        0
    ]
    isa = re.findall(r"\((\S+),", ours["device"])[0]
    weights = path.stat().st_size
    print(f"\n{name} on {threads} threads. Weights: {weights / 1e6:.0f} MB, against", end=" ")
    in_onnx = pruned.with_suffix(".onnx.data").stat().st_size
    print(f"{gguf.stat().st_size / 1e6:.0f} in Q4_0, and {in_onnx / 1e6:.0f} in ONNX.")
    print(f"A position in the cache: {position} B in f32.")
    opening = {
        who: min(in_new_process(opener)[0] for _ in range(3)) for who, opener in openers.items()
    }
    print("First token:", ", ".join(f"{who} {1e3 * s:.0f} ms" for who, s in opening.items()))
    peak = in_new_process(openers["tiletune"], fills_cache=True)[1]
    planned = weights + len(TOKENS) * position + ours["arena_bytes"]
    print(f"Peak memory: {peak / 1e6:.0f} MB, or {peak / planned:.2f} times what is planned")

    decoders = {who: opener() for who, opener in openers.items()}
    bandwidth = max(limits(isa, threads)[0] for _ in range(3))
    singles = [[token] for token in TOKENS[:NEW_TOKENS]]
    cases = {
        "prompt of 512": (0, [TOKENS[:512]]),
        "after 16": (16, singles),
        "after 1,500": (1500, singles),
    }
    print(f"| tokens a second | {' | '.join(decoders)} | lead | of bandwidth |")
    for case, (kept, runs) in cases.items():
        rates = time_in_turns(decoders, kept, runs, options.rounds)
        medians = {who: statistics.median(own) for who, own in rates.items()}
        best = max(
            (who for who in rates if who not in OURS), key=medians.__getitem__, default="tiletune"
        )
        leads = [
            statistics.median(a / b for a, b in zip(rates[who], rates[best], strict=True))
            for who in OURS
        ]
        cache = position * (kept + NEW_TOKENS / 2)
        shares = [
            medians[who] * (weights + cache / (2 if half else 1)) / bandwidth
            for who, half in OURS.items()
        ]
        cells = [f"{rate:.0f}" for rate in medians.values()] + [
            ", ".join(f"{x:.2f}" for x in leads)
        ]
        cells += [
            ", ".join(f"{x:.0%}" for x in shares) + f" of {bandwidth / 1e9:.0f} GB/s"
            if kept
            else ""
        ]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(SOURCES), help=" or ".join(SOURCES))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", default="2m", help="for each package; '' takes the log as it is")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    FILES.mkdir(parents=True, exist_ok=True)
    for name in options.models:
        for threads in options.threads:
            compare(name, threads, options)


if __name__ == "__main__":
    main()
