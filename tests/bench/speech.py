"""Times whisper-tiny on 30 seconds of speech, from features to tokens, against ONNX Runtime."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import decoder_files as files
import numpy as np
import onnxruntime  # type: ignore[import-not-found]
import soundfile  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from cached_decoder import CachedDecoder
from native import SETTLE_SECONDS

import tiletune
from tuner import BUILD

FILES = BUILD / "bench/language"
# English, with no timestamps.
PROMPT, END = [50258, 50259, 50359, 50363], 50257
MAX_TOKENS = 224

Run = Callable[[dict[str, Any]], Any]


def transcribe(encode: Run, decode: Run, reset: Callable[[], None], features: Any) -> list[int]:
    audio = encode({"input_features": features})
    reset()
    tokens: list[int] = []
    while tokens[-1:] != [END] and len(tokens) < MAX_TOKENS:
        inputs = {
            "input_ids": np.array([tokens[-1:] or PROMPT]),
            "encoder_hidden_states": audio,
            "use_cache_branch": np.array([bool(tokens)]),
        }
        tokens.append(int(decode(inputs)["logits"][0, -1].argmax()))
    return tokens


def compare(threads: int, features: Any, options: argparse.Namespace) -> None:
    folder = files.whisper(FILES / "whisper")
    paths = folder / "encoder_model.onnx", folder / "decoder_model_merged.onnx"
    how: dict[str, Any] = {
        "threads": threads,
        "tune": options.tune or None,
        "db": FILES / "whisper.db",
    }
    encoder = tiletune.Session(tiletune.compile(paths[0], dims={"batch_size": 1}, **how))
    decoder = tiletune.Session(
        tiletune.compile(paths[1], dims=files.WHISPER_DIMS, state=files.STATE, **how)
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    their_decoder = CachedDecoder(paths[1], {}, settings)
    # So that the encoder's threads do not spin while the decoder runs.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    their_encoder = onnxruntime.InferenceSession(paths[0], settings)
    contenders: list[tuple[Run, Run, Callable[[], None]]] = [
        (lambda inputs: encoder.run(inputs)["last_hidden_state"], decoder.run, lambda: None),
        (lambda inputs: their_encoder.run(None, inputs)[0], their_decoder.run, their_decoder.reset),
    ]
    ours, theirs = (transcribe(*contender, features) for contender in contenders)
    if ours != theirs:
        sys.exit(f"the tokens differ: {ours}, and {theirs}")
    times: list[list[float]] = [[], []]
    for turn in range(2 * options.rounds):
        which = (turn + 1) // 2 % 2
        time.sleep(10 * SETTLE_SECONDS)
        start = time.perf_counter()
        transcribe(*contenders[which], features)
        times[which].append(time.perf_counter() - start)
    lead = statistics.median(b / a for a, b in zip(*times, strict=True))
    medians = " | ".join(f"{1e3 * statistics.median(own):.0f} ms" for own in times)
    print(f"| {threads} | {len(ours)} | {medians} | {lead:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tune", default="30s", help="for each package; '' takes the log as it is")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    extractor = transformers.WhisperFeatureExtractor()
    samples = np.concatenate([soundfile.read(file)[0] for file in files.SPEECH])
    features = extractor(
        np.resize(samples, extractor.n_samples), sampling_rate=16000, return_tensors="np"
    )
    print("| threads | tokens | tiletune | ONNX Runtime | lead |")
    for threads in options.threads:
        compare(threads, features.input_features, options)


if __name__ == "__main__":
    main()
