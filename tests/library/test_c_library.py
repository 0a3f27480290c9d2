import pathlib
import re
import signal
import subprocess

import apps
import numpy as np
import pytest
from onnx import numpy_helper

import tiletune

STEPS = apps.images((1, 8), (4, 19), (2, 20))
ARM64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]


def compile_network(abi="linux-x86_64", **options):
    model = apps.network()
    made = tiletune.compile_library(
        model, "net", abi=abi, name="net", dims=apps.NETWORK_DIMS, **options
    )
    return made, apps.in_onnx_runtime(model, STEPS)


def test_a_library_runs_static_or_shared_and_on_the_plainest_processor():
    made, expected = compile_network(threads=2)
    assert [build.is_fallback for build in made.builds] == [False, True]
    apps.build("cc", "-std=c99", "-static")
    assert "2 threads" in apps.check(STEPS, expected)[0]
    device, reason = apps.check(STEPS, expected, emulator=["qemu-x86_64", "-cpu", "core2duo"])
    assert "sse2" in device
    assert "which this processor lacks" in reason
    apps.build(
        "c++", "-x", "c++", "-fpermissive", "-w", libraries=["-Lnet", "-lnet", "-Wl,-rpath,net"]
    )
    apps.check(STEPS, expected)
    assert "input: the dimension 'n' is 5" in apps.launch(apps.images((5, 8))).stdout


def test_without_a_fallback_an_old_processor_is_told_why():
    compile_network(no_fallback=True, isa="sse4")
    apps.build("cc")
    done = apps.launch(emulator=["qemu-x86_64", "-cpu", "core2duo"])
    assert "needs sse4.2, which this processor lacks" in done.stdout


def test_cmake_finds_two_libraries_that_share_a_folder():
    _, expected = compile_network(no_fallback=True)
    other = apps.parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    tiletune.compile_library(other, "net", abi="linux-x86_64", name="other", no_fallback=True)
    pathlib.Path("both.c").write_text(
        '#include "net.h"\n#include "other.h"\nint Both(void) { return other_load(0) != 0; }\n'
    )
    pathlib.Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.19)
        project(app C)
        find_package(net REQUIRED PATHS net)
        find_package(other REQUIRED PATHS net)
        add_executable(run {apps.HERE}/run.c both.c)
        target_link_libraries(run tiletune::net tiletune::other)""")
    subprocess.run("cmake -GNinja . && ninja", shell=True, check=True)
    apps.check(STEPS, expected)


def test_a_library_picks_the_build_for_its_cores():
    phones = [apps.arm_snapshot(*phone) for phone in [("a", ["0xd0b"]), ("b", ["0xd03"])]]
    _, expected = compile_network("linux-aarch64", snapshots=phones)
    apps.build("aarch64-linux-gnu-gcc")
    for core, label in [("cortex-a76", "a/"), ("cortex-a53", "b/"), ("cortex-a72", "a/")]:
        assert apps.check(STEPS, expected, emulator=[*ARM64, core])[0].startswith(label)


def test_a_library_runs_on_armv7_with_or_without_neon():
    _, expected = compile_network("linux-armhf")
    apps.build("arm-linux-gnueabihf-gcc", "-static")
    for core, isa in [("cortex-a15", "neon"), ("cortex-a15,neon=off", "vfp")]:
        assert isa in apps.check(STEPS, expected, emulator=["qemu-arm", "-cpu", core])[0]


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_state_and_loops_work(device, gpu):
    gpu()
    model = apps.parse("""(float[new,2] x, int64 turns, float[old,2] past)
        => (float[2] y, float[all,2] present) {
        present = Concat<axis=0>(past, x)  axes = Constant<value_ints=[0]>()
        sum = ReduceSum<keepdims=0>(present, axes)  yes = Constant<value=bool {1}>()
        y = Loop(turns, yes, sum) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] e) {
            d = Identity(c)  e = Add(a, a) }> }""")
    dims = {"new": (1, 4), "old": (0, 6)}
    tiletune.compile_library(
        model,
        "net",
        abi="linux-x86_64",
        name="net",
        dims=dims,
        state={"present": "past"},
        device=device,
    )
    apps.build("cc")
    steps = [[np.ones((rows, 2), np.float32), np.array(turns)] for rows, turns in [(3, 0), (2, 3)]]
    apps.check(steps, [[np.full(2, y, np.float32)] for y in (3, 40)], device=device)


def test_a_gpu_is_tested_once_and_passed_over_if_it_is_wrong_or_missing(gpu, monkeypatch):
    gpu()
    made, expected = compile_network(device="vulkan")
    assert [build.gpu_steps > 0 for build in made.builds] == [True, False, False]
    apps.build("cc")

    def run(quirk, cache):
        gpu(quirk)
        device, reason = apps.check(STEPS, expected, cache=cache)
        return "vulkan" in device or reason

    assert run("", "good") is True
    assert "gives a wrong result" in run("skip-dispatches", "bad")
    assert "gives a wrong result" in run("", "bad")
    assert run("newer-driver", "bad") is True
    assert "would not compile" in run("refuse", "unlucky")
    assert run("", "unlucky") is True

    # Once it has passed, nothing runs at loading, and the driver gets its own cache back.
    gpu("count")
    assert re.findall("cache|dispatch", apps.launch(cache="good").stderr) == ["cache"]
    (record,) = pathlib.Path("good").iterdir()
    record.write_bytes(record.read_bytes()[:-1] + b"?")
    assert "cache" not in (again := apps.launch(cache="good").stderr)
    assert "dispatch" in again
    assert run("refuse-cache", "good") is True

    gpu("skip-dispatches")
    assert "device: the build for" in apps.launch(device="vulkan").stdout
    gpu("crash-in-compiler")
    pathlib.Path("fatal").mkdir()
    assert [apps.launch(cache="fatal").returncode for _ in range(3)] == [-signal.SIGSEGV] * 3
    assert "has ended 3 times" in run("crash-in-compiler", "fatal")

    monkeypatch.setenv("VK_ICD_FILENAMES", "/nonexistent.json")
    assert "needs a GPU" in apps.check(STEPS, expected, cache="no/such/folder")[1]


def test_large_weights_lie_beside_the_library_at_any_alignment():
    model = apps.parse(
        "(int64[3] i) => (float[3,8] y) { rows = Gather(table, i)  y = MatMul(rows, w) }",
        w=(1024, 8),
    )
    table = np.resize(np.arange(1021, dtype=np.float32) / 1021, (66_000, 1024))
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    tiletune.compile_library(model, "net", abi="linux-x86_64", name="net", no_fallback=True)
    apps.build("cc")
    rows = np.array([0, 65_999, 7])
    expected = [[table[rows] @ numpy_helper.to_array(model.graph.initializer[0])]]
    for shift in (0, 1):
        apps.check([[rows]], expected, weights="net/net.weights", shift=shift)
    assert "give net.weights in the options" in apps.launch().stdout
    assert "not the weights" in apps.launch(weights="run").stdout
    assert "cannot open 'nothing'" in apps.launch(weights="nothing").stdout


@pytest.mark.parametrize(
    ("output", "options", "complaint"),
    [
        ("a.aar", {"abi": "linux-x86_64"}, "is for Android"),
        ("a.aar", {"abi": "android-arm64", "java_package": "com.new.app"}, "Java package"),
        ("a.aar", {"abi": "android-arm64", "name": "class"}, "another name"),
        ("a.aar", {"abi": "android-arm64", "name": "vulkan"}, "system's own libvulkan.so"),
        ("a.aar", {"abi": "android-arm64", "isa": "avx2"}, "which no --abi is for"),
        ("a.ttpkg", {"abi": "linux-x86_64"}, "not a package"),
        ("net", {"abi": ["android-arm64", "android-armv7"]}, "one --abi"),
        ("net", {"abi": "windows"}, "use one of android-arm64"),
        ("net", {"abi": "linux-armhf", "snapshot": "a.json"}, "which no --abi is for"),
        (".", {"abi": "linux-x86_64", "name": "mine"}, "would overwrite"),
        ("mine.h", {"abi": "linux-x86_64"}, "is a file"),
    ],
)
def test_what_makes_no_library_is_refused_and_nothing_is_written(output, options, complaint):
    apps.arm_snapshot("a", ["0xd03"])
    pathlib.Path("mine.h").write_text("int mine;")
    model = apps.parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    with pytest.raises(tiletune.InputError, match=complaint):
        tiletune.compile_library(model, output, **options)
    assert sorted(path.name for path in pathlib.Path().iterdir()) == ["a.json", "mine.h"]
    assert pathlib.Path("mine.h").read_text() == "int mine;"
