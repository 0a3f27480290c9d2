"""Transcribes a WAV file with Whisper, in pieces of 30 seconds.

pip install soundfile soxr transformers
python3 docs/examples/transcribe.py encoder.ttpkg decoder.ttpkg whisper speech.wav [LANGUAGE]

docs/tutorials/language.md makes the packages, and the folder with the tokenizer.
"""

import sys
from typing import Any

import soundfile  # type: ignore[import-not-found]
import soxr  # type: ignore[import-not-found]
from transformers import AutoFeatureExtractor, AutoTokenizer  # type: ignore[import-not-found]

import tiletune

MAX_TOKENS = 224


def decode(decoder: tiletune.Session, audio: Any, prompt: list[int], end: int) -> list[int]:
    """The first run fills the caches afresh, and the others add a token to them."""
    tokens: list[int] = []
    while len(tokens) < MAX_TOKENS:
        inputs = {
            "input_ids": [tokens[-1:] or prompt],
            "encoder_hidden_states": audio,
            "use_cache_branch": [bool(tokens)],
        }
        token = int(decoder.run(inputs)["logits"][0, -1].argmax())
        if token == end:
            break
        tokens.append(token)
    return tokens


def main() -> None:
    encoder, decoder = tiletune.Session(sys.argv[1]), tiletune.Session(sys.argv[2])
    extractor = AutoFeatureExtractor.from_pretrained(sys.argv[3])
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[3], clean_up_tokenization_spaces=False)
    words = "startoftranscript", (*sys.argv[5:], "en")[0], "transcribe", "notimestamps"
    prompt = tokenizer.convert_tokens_to_ids([f"<|{word}|>" for word in words])

    channels, rate = soundfile.read(sys.argv[4], always_2d=True)
    samples = soxr.resample(channels.mean(axis=1), rate, extractor.sampling_rate)
    for start in range(0, len(samples), extractor.n_samples):
        piece = samples[start : start + extractor.n_samples]
        features = extractor(piece, sampling_rate=extractor.sampling_rate, return_tensors="np")
        audio = encoder.run({"input_features": features.input_features})["last_hidden_state"]
        tokens = decode(decoder, audio, prompt, tokenizer.eos_token_id)
        print(tokenizer.decode(tokens, skip_special_tokens=True).strip(), flush=True)


if __name__ == "__main__":
    main()
