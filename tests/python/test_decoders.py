"""Decoders with caches give what they do in ONNX Runtime, and the examples run them."""

import json
import os
import pathlib
import subprocess
import sys

import decoders
import numpy as np
import onnx
import pytest
from decoders import DIMS, MERGED_DIMS, STATE, VOCABULARY, InOnnxRuntime, after

import tiletune

EXAMPLES = pathlib.Path(__file__).resolve().parents[2] / "docs/examples"


def session_of(model, dims=DIMS, **options):
    package = tiletune.compile(model, dims=dims, state=STATE, **options)
    return tiletune.Session(package, agent=options.get("agent"))


def check_runs(ours, theirs, tolerance=2e-5):
    random, cached = np.random.default_rng(1), 0
    for length in (7, 1, 21, 1, 1, 3):
        inputs = after(cached, random.integers(0, VOCABULARY, length))
        got, expected = ours.run(inputs)["logits"], theirs.run(inputs)["logits"]
        np.testing.assert_allclose(got, expected, atol=tolerance * np.abs(expected).max())
        cached += length


@pytest.fixture(params=["cpu", "vulkan", "aarch64"])
def anywhere(request):
    if request.param == "aarch64":
        return {"agent": request.getfixturevalue("phone")}
    return {"device": request.param}


def test_a_language_model_runs_anywhere(anywhere):
    model = decoders.language_model(", local_window_size=9, softcap=1.5")
    check_runs(session_of(model, **anywhere), InOnnxRuntime(model))


@pytest.mark.parametrize(
    "spelling",
    [
        {"options": ", rotary_interleaved=1, scale=0.4"},
        {"options": ", smooth_softmax=1"},
        {"more_inputs": ", , , sinks"},
    ],
)
def test_the_options_of_grouped_attention(spelling):
    model = decoders.language_model(**spelling)
    check_runs(session_of(model), InOnnxRuntime(model))


@pytest.mark.parametrize("dims", [{"room": 12}, {}])
def test_a_windows_cache_is_a_buffer_or_else_grows(dims):
    model = decoders.language_model(", local_window_size=9, sliding_window_cache=1", past="room")
    ours = session_of(model, {"new": (1, 24), "total": (1, 64), **dims})
    check_runs(ours, InOnnxRuntime(model, room=12))


def test_a_cache_of_a_fixed_size_is_filled_as_far_as_the_mask_says():
    model = decoders.language_model()
    ours, theirs = session_of(model, {"new": 1, "old": 8, "total": 8}), InOnnxRuntime(model)
    for cached in range(8):
        inputs = after(cached, [cached + 5])
        padded = inputs | {"attention_mask": np.arange(8)[None] <= cached}
        np.testing.assert_allclose(
            ours.run(padded)["logits"], theirs.run(inputs)["logits"], atol=1e-4
        )


def test_the_length_of_a_cache_follows_from_that_of_a_bias():
    model = decoders.parse("""(float[1,new,16] x, float[1,1,new,total] bias,
        float[1,old,16] "past.k") => (float[1,new,16] y, float[1,all,16] "present.k") {
        "present.k" = Concat<axis=1>("past.k", x)
        y = com.microsoft.MultiHeadAttention<num_heads=2>
            (x, "present.k", "present.k", , , bias) }""")
    ours, theirs = session_of(model, {"new": (1, 4), "total": (1, 8)}), InOnnxRuntime(model)
    random = np.random.default_rng(0)
    for new, total in [(4, 4), (3, 7), (1, 8)]:
        shapes = {"x": (1, new, 16), "bias": (1, 1, new, total)}
        inputs = {name: random.normal(size=s).astype(np.float32) for name, s in shapes.items()}
        np.testing.assert_allclose(ours.run(inputs)["y"], theirs.run(inputs)["logits"], atol=1e-5)


def test_caches_that_must_be_equally_long_need_one_dim():
    model = decoders.parse("""(float[new] x, float[old] "past.k", float[other] "past.v")
        => (float[all,2] y, float[all] "present.k", float[all] "present.v") {
        "present.k" = Concat<axis=0>("past.k", x)  z = Neg(x)
        "present.v" = Concat<axis=0>("past.v", z)  one = Constant<value_ints=[1]>()
        k = Unsqueeze("present.k", one)  v = Unsqueeze("present.v", one)
        y = Concat<axis=1>(k, v) }""")
    session = session_of(model, {"new": (1, 4), "old": (0, 7)})
    session.run({"x": [1.0, 2.0]})
    assert session.run({"x": [3.0]})["y"].tolist() == [[1, -1], [2, -2], [3, -3]]


def test_a_cache_may_be_stored_in_halves():
    model = decoders.language_model()
    check_runs(session_of(model, state_type="f16"), InOnnxRuntime(model), 2e-3)
    with pytest.raises(AssertionError):
        check_runs(session_of(model, state_type="f16"), InOnnxRuntime(model))


def test_a_run_that_is_refused_leaves_the_cache_usable():
    model = decoders.language_model()
    ours, theirs = session_of(model), InOnnxRuntime(model)
    with pytest.raises(tiletune.InputError, match="has padding"):
        ours.run(after(0, [5, 6]) | {"attention_mask": [[1, 0]]})
    for cached in (0, 20, 40):
        for session in (ours, theirs):
            session.run(after(cached, range(20)))
    padded = after(60, [5]) | {"attention_mask": [[0] + [1] * 60]}
    for inputs, reason in [
        (after(60, [5] * 5), r"'total' is 65, but the model was compiled for 1\.\.64"),
        (after(60, [VOCABULARY]), "index outside"),
        (after(59, [5]), "needs total to equal"),
        (padded, "has padding"),
    ]:
        with pytest.raises(tiletune.InputError, match=reason):
            ours.run(inputs)
    last = after(60, [5, 6, 7, 8])
    np.testing.assert_allclose(ours.run(last)["logits"], theirs.run(last)["logits"], atol=1e-4)


@pytest.mark.parametrize("weights", [None, "f16", "q8", "q4"])
def test_tied_embeddings_are_stored_once(anywhere, weights):
    table = np.random.default_rng(0).normal(size=(1001, 256)).astype(np.float32)
    text = """(int64[n] ids) => (float[n,256] x, float[n,1001] y) {
        x = Gather(table, ids)  y = MatMul(x, head) }"""
    options = {"dims": {"n": (1, 1001)}, "weights": weights, **anywhere}
    options["act"] = "i8" if weights == "q4" else None
    sizes, rows = [], []
    for head in (table.T, table[::-1].T):
        tiletune.compile(decoders.parse(text, table=table, head=head), **options).save("m.ttpkg")
        sizes.append(os.path.getsize("m.ttpkg"))
        with tiletune.Session("m.ttpkg", agent=anywhere.get("agent")) as session:
            rows.append(session.run({"ids": [0, 1, 17, 35, 500, 991, 1000, -2]})["x"])
    np.testing.assert_array_equal(*rows)
    assert sizes[1] - sizes[0] > 0.4 * table.size


@pytest.mark.parametrize(("conversion", "products"), [([], 4), (["--weights=q4", "--act=i8"], 3)])
def test_projections_are_joined_and_maps_are_fused(anywhere, command, conversion, products):
    onnx.save(decoders.gated_layer(), "m.onnx")
    where = [f"--{option}={value}" for option, value in anywhere.items()]
    sizes = ["--dim=n=1..40", "--dim=old=0..9", "--state=present.k=past.k"]
    compiled = command(
        "model",
        "compile",
        "m.onnx",
        "-o",
        "m.ttpkg",
        *sizes,
        *conversion,
        *where,
        "--dump-passes=passes",
    )
    assert compiled.returncode == 0, compiled.stderr
    steps = pathlib.Path("passes/99-fit-device.txt").read_text()
    assert steps.count("= packed_dense") == products
    assert steps.count("prologue") == (3 if conversion and "--device=vulkan" not in where else 0)
    for rows in (1, 37):
        np.save("x.npy", np.random.default_rng(rows).normal(size=(rows, 80)).astype(np.float32))
        run = command(
            "model", "run", "m.ttpkg", "--check=m.onnx", "--input=x.npy", "--time=1ms", *where
        )
        assert run.returncode == 0, run.stderr


def test_scales_are_stored_as_halves_only_if_that_is_exact():
    random = np.random.default_rng(0)
    codes = random.integers(0, 256, (1024, 8, 16), np.uint8)
    text = """(float[2,256] x) => (float[2,1024] y) {
        y = com.microsoft.MatMulNBits<K=256, N=1024, block_size=32>(x, codes, scales) }"""
    x, sizes = {"x": random.normal(size=(2, 256)).astype(np.float32)}, []
    scales = random.uniform(0.5, 1, (1024, 8)).astype(np.float16).astype(np.float32)
    for last in (0.5, 0.5001):
        scales[-1, -1] = last
        model = decoders.parse(text, codes=codes, scales=scales)
        tiletune.compile(model).save("m.ttpkg")
        sizes.append(os.path.getsize("m.ttpkg"))
        expected = InOnnxRuntime(model).run(x)["logits"]
        np.testing.assert_allclose(tiletune.Session("m.ttpkg").run(x)["y"], expected, atol=2e-4)
    assert sizes[1] - sizes[0] > 1.8 * scales.size


def test_the_last_position_alone_is_computed(command):
    model = decoders.language_model()
    onnx.save(model, "model.onnx")
    assert (
        command(
            "model", "edit", "model.onnx", "--last", "logits", "1", "-o", "last.onnx"
        ).returncode
        == 0
    )
    prompt = after(0, range(20))
    expected = InOnnxRuntime(model).run(prompt)["logits"][:, -1:]
    for session in (InOnnxRuntime(onnx.load("last.onnx")), session_of("last.onnx")):
        np.testing.assert_allclose(session.run(prompt)["logits"], expected, atol=1e-4)
    stats = command("model", "stats", "last.onnx", "--dim=new=20", "--dim=old=4", "--json")
    products = [row["workload"].split(",n")[0] for row in json.loads(stats.stdout)["workloads"]]
    assert products[0] == "packed_dense:m=20"
    assert products[2:] == ["packed_dense:m=1"] * 2
    for words, reason in [(["input_ids", "1"], "name an output"), (["logits", "3"], "its axes")]:
        assert (
            reason
            in command("model", "edit", "model.onnx", "--last", *words, "-o", "x.onnx").stderr
        )


@pytest.mark.parametrize("heard", [{}, {"heard": (0, 30)}])
def test_a_merged_decoder_keeps_the_cache_that_it_returns_empty(anywhere, heard):
    model = decoders.merged_decoder(*heard)
    ours, theirs = session_of(model, MERGED_DIMS | heard, **anywhere), InOnnxRuntime(model, heard=0)
    random = np.random.default_rng(2)
    for length, uses_cache in [(4, False), (1, True), (2, True), (3, False), (1, True), (1, True)]:
        inputs = {
            "input_ids": random.integers(0, VOCABULARY, (1, length)),
            "encoder_hidden_states": random.normal(size=(1, 20, 32)).astype(np.float32),
            "use_cache_branch": np.array([uses_cache]),
        }
        with pytest.raises(tiletune.InputError, match="index outside"):
            ours.run(inputs | {"input_ids": [[VOCABULARY]], "use_cache_branch": [False]})
        np.testing.assert_allclose(
            ours.run(inputs)["logits"], theirs.run(inputs)["logits"], atol=1e-4
        )


@pytest.mark.parametrize(
    ("model", "dims"), [(decoders.language_model(), DIMS), (decoders.merged_decoder(), MERGED_DIMS)]
)
def test_a_decoder_is_tuned_and_checked_on_made_up_inputs(model, dims, recwarn):
    usual = {"total": 50} if "total" in dims else {}
    tiletune.compile(model, dims=dims, usual=usual, state=STATE, tune="1s")
    assert not [warning for warning in recwarn if "has failed" in str(warning.message)]


def test_a_state_outlives_a_failure_within_the_branch_that_replaces_it(graph):
    model = graph("""(float[1] x, int64[1] i, bool fresh, float[1] past)
        => (float[1] y, float[1] next) {
        y, next = If(fresh) <
            else_branch = keep () => (float[1] a, float[1] b) {
                a = Identity(past)  b = Identity(past) },
            then_branch = replace () => (float[1] c, float[1] d) { d = Neg(x)  c = If(fresh) <
                then_branch = look () => (float[1] e) { e = Gather(x, i) },
                else_branch = pass () => (float[1] f) { f = Identity(x) }> }> }""")
    session = tiletune.Session(tiletune.compile(model, state={"next": "past"}))
    session.run({"x": [1.0], "i": [0], "fresh": True})
    with pytest.raises(tiletune.InputError, match="index outside"):
        session.run({"x": [7.0], "i": [5], "fresh": True})
    assert session.run({"x": [0.0], "i": [0], "fresh": False})["y"] == -1


def test_only_a_check_that_repeats_another_is_dropped(graph):
    model = graph("""(float[9] x, int64[2] i, int64[2] j, float[2] past) => (float[2] next) {
        a = Gather(x, i)  n = Exp(x)  b = Gather(n, i)  c = Gather(x, j)
        next = Sum(a, b, c, past) }""")
    session = tiletune.Session(
        tiletune.compile(model, state={"next": "past"}, dump_passes="passes")
    )
    assert pathlib.Path("passes/99-fit-device.txt").read_text().count("int32[] = map") == 2
    for i, j in ([9, 0], [0, 9]):
        with pytest.raises(tiletune.InputError, match="index outside"):
            session.run({"x": [0.0] * 9, "i": [i, i], "j": [j, j]})


SPECIAL = ["<|end|>", "<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


@pytest.fixture
def words():
    """Saves a tokenizer whose words are their own numbers."""
    import tokenizers
    import transformers

    names = SPECIAL + [str(i) for i in range(len(SPECIAL), VOCABULARY)]
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({n: i for i, n in enumerate(names)})
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, eos_token=names[0])
    tokenizer.chat_template = """{% for m in messages %}{{ m.content }}
        {{ '<|end|>' if m.role == 'assistant' }} {% endfor %}"""
    tokenizer.save_pretrained("words")
    transformers.WhisperFeatureExtractor().save_pretrained("words")
    return lambda tokens: [names[i] for i in tokens]


def example(name, *arguments, given=b"", status=0):
    command = [sys.executable, EXAMPLES / name]
    if name.endswith(".c"):
        library = tiletune.PREFIX / "lib"
        link = [
            f"-I{tiletune.PREFIX}/include",
            f"-L{library}",
            "-ltiletune_runtime",
            f"-Wl,-rpath,{library}",
        ]
        subprocess.run(
            ["cc", "-Wall", "-Wextra", "-pedantic", "-Werror", EXAMPLES / name, *link], check=True
        )
        command = ["./a.out"]
    done = subprocess.run([*command, *arguments], input=given, capture_output=True)
    assert done.returncode == status, done.stderr
    return [line.split() for line in done.stdout.decode().splitlines()], done.stderr.decode()


def test_the_chat_examples_keep_their_cache_until_it_is_full(words):
    model = decoders.language_model()
    tiletune.compile(model, dims=DIMS, state=STATE).save("m.ttpkg")

    def reply(tokens, end):
        said = []
        while len(tokens + said) <= 64:
            logits = InOnnxRuntime(model).run(after(0, tokens + said))["logits"]
            if (token := int(logits[0, -1].argmax())) == end:
                break
            said.append(token)
        return said

    # The first turn takes two chunks.
    first, second = list(range(10, 40)), [77, 78]
    endless = reply(first, 0)
    lines, errors = example("chat.py", "m.ttpkg", "words", given=" ".join(words(first)).encode())
    assert lines == [words(endless)]
    assert "Starting afresh" in errors

    end = next(token for token in endless if token != endless[0])
    replies = [reply(first, end)]
    replies.append(reply([*first, *replies[0], end, *second], end))
    turns = "".join(" ".join(words(turn)) + "\n" for turn in (first, second))
    lines, errors = example("chat.c", "m.ttpkg", str(end), given=turns.encode(), status=1)
    assert "compiled for 1..64" in errors
    assert lines == [[str(token) for token in said] for said in replies]


def test_the_python_chat_runs_only_what_its_cache_lacks(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import chat

    model = decoders.language_model()
    decoder = chat.Decoder(tiletune.compile(model, dims=DIMS, state=STATE))
    run, lengths = decoder.session.run, []
    decoder.session.run = lambda x: lengths.append(len(x["input_ids"][0])) or run(x)
    for tokens in ([*range(30)], [*range(33)], [*range(10), 99, 98], [*range(10), 99, 98], [7]):
        expected = InOnnxRuntime(model).run(after(0, tokens))["logits"][0, -1]
        np.testing.assert_allclose(decoder.logits_after(tokens), expected, atol=1e-4)
    assert lengths == [24, 6, 3, 2, 1, 1]


def test_the_transcription_examples_give_onnx_runtimes_tokens(words):
    import soundfile
    import transformers

    encoder, decoder = decoders.speech_encoder(), decoders.merged_decoder()
    tiletune.compile(encoder).save("encoder.ttpkg")
    tiletune.compile(decoder, dims=MERGED_DIMS, state=STATE).save("decoder.ttpkg")
    samples = np.sin(np.arange(16000 * 20) ** 1.3 / 900).astype(np.float32)
    soundfile.write("speech.wav", np.stack([samples] * 2, axis=1), 16000, "FLOAT")
    features = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16000).input_features
    features = np.array(features, np.float32)
    audio = InOnnxRuntime(encoder).run({"input_features": features})["logits"]
    theirs, tokens = InOnnxRuntime(decoder), []
    while len(tokens) < 224:
        inputs = {"input_ids": [tokens[-1:] or [1, 2, 3, 4]], "use_cache_branch": [bool(tokens)]}
        tokens.append(
            int(theirs.run(inputs | {"encoder_hidden_states": audio})["logits"][0, -1].argmax())
        )
    assert len(set(tokens)) > 2
    assert 0 not in tokens

    packages = "encoder.ttpkg", "decoder.ttpkg"
    assert example("transcribe.py", *packages, "words", "speech.wav")[0] == [words(tokens)]
    lines, _ = example("transcribe.c", *packages, *"01234", given=features.tobytes())
    assert lines == [[str(token) for token in tokens]]
