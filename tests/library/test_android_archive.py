import pathlib
import re
import subprocess
import zipfile

import apps
import pytest

import tiletune

# What Android 5 has, of all that the glue may call.
ANDROID_5 = """__errno __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8 __aeabi_memcpy __aeabi_memcpy4
    __aeabi_memcpy8 __aeabi_memmove calloc clock_gettime close dlopen dlsym fclose fopen fread free
    fscanf fwrite getauxval getpid lseek madvise memcmp memcpy memmove memset mmap munmap open
    posix_memalign pthread_create pthread_getspecific pthread_join pthread_key_create
    pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock pthread_once
    pthread_setspecific remove rename sched_getaffinity sched_setaffinity sched_yield snprintf
    strcmp mkdir strerror strlen strncmp strtoul syscall vsnprintf"""


def output_of(*command, **how):
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT, **how)


def test_an_archive_has_a_library_for_each_abi_and_one_set_of_weights():
    abis = ["android-arm64", "android-armv7", "android-x86_64"]
    options = {"abis": abis, "name": "net", "dims": apps.NETWORK_DIMS, "device": "vulkan"}
    made = tiletune.compile_library(apps.network(), "net.aar", **options)
    assert made.java_class == "tiletune.net.Model"
    archive = zipfile.ZipFile("net.aar")
    libraries = [f"jni/{abi}/libnet.so" for abi in ("arm64-v8a", "armeabi-v7a", "x86_64")]
    others = ["AndroidManifest.xml", "R.txt", "assets/net.weights", "classes.jar", "proguard.txt"]
    assert sorted(archive.namelist()) == sorted(libraries + others)
    archive.extractall()
    for library in libraries:
        elf = output_of("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", library)
        assert set(re.findall(r"LOAD .* (0x\w+)\n", elf)) == {"0x4000"}
        assert re.findall(r"NEEDED.*\[(.*)\]", elf) == ["libc.so", "libdl.so"]
        assert not re.search("TEXTREL|RWE| TLS ", elf)
        assert {"dlopen"} < set(re.findall(r"UND (\w+)", elf)) <= set(ANDROID_5.split())
    used = output_of("jdeps", "-verbose:package", "classes.jar")
    assert "java.nio" in used
    assert "android" not in used
    assert "class tiletune.net.Native" in pathlib.Path("proguard.txt").read_text()


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_a_java_app_runs_two_archives(device, gpu, monkeypatch):
    gpu()
    sums = apps.parse("""(float[new,2] x, float[old,2] past) => (float[2] y, float[all,2] present)
        <float[2,2] w = {1,0, 0,-1}> {
        p = MatMul(x, w)  present = Concat<axis=0>(past, p)  axes = Constant<value_ints=[0]>()
        y = ReduceSum<keepdims=0>(present, axes) }""")
    sums.graph.input[0].name = sums.graph.node[0].input[0] = "é😀"
    twice = apps.parse("(int64[1] x) => (int64[1] y) { y = Add(x, x) }")
    abi = "android-x86_64"
    tiletune.compile_library(twice, "twice.aar", abi=abi, name="twice")
    tiletune.compile_library(
        sums,
        "sums.aar",
        abi=abi,
        name="sums",
        java_package="com.example.sums",
        dims={"new": (1, 4), "old": (0, 6)},
        state={"present": "past"},
        device=device,
    )
    for name in ("sums", "twice"):
        zipfile.ZipFile(f"{name}.aar").extractall(name)
    pathlib.Path("twice/assets/twice.weights").rename("twice.weights")
    weights = pathlib.Path("sums/assets/sums.weights").read_bytes()
    pathlib.Path("app.apk").write_bytes(b"?" * 4099 + weights + b"??")

    # These stand in for Android's libraries, which differ from glibc in two names.
    pathlib.Path("errno.c").write_text("#include <errno.h>\nint* __errno(void) { return &errno; }")
    pathlib.Path("lib").mkdir()
    for library in ("libc.so", "libdl.so", "libvulkan.so"):
        needs = ["-Wl,--no-as-needed", "-l:libvulkan.so.1"] if "vulkan" in library else []
        output_of("cc", "-shared", "-fPIC", "errno.c", *needs, "-o", f"lib/{library}")
    path = ".:sums/classes.jar:twice/classes.jar"
    output_of("javac", "-cp", path, "-d", ".", apps.HERE / "App.java")
    monkeypatch.setenv("LD_LIBRARY_PATH", "lib:sums/jni/x86_64:twice/jni/x86_64")
    java = ["java", "-Xcheck:jni", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", path]
    lines = output_of(*java, "App", "app.apk", "4099", str(len(weights)), device).splitlines()

    mistake = "java.lang.IllegalArgumentException: "
    expected = [
        f"{mistake}these are not the weights",
        f"{mistake}the offset and the length lie outside",
        r"sums.weights \[é😀: float32\[4, 2\]\] \[y: float32\[2\]\]$",
        f".*/{device}",
        f"{mistake}'é😀' has no value",
        r"\[1.0, -2.0\]",
        r"\[9.0, -12.0\]",
        r"\[1.0, 0.0\]",
        r"\[11.0, -2.0\]",
        f"{mistake}there is no input 'y'",
        f"{mistake}'é😀' needs a buffer from allocateDirect, and an output a writable one",
        f"{mistake}'é😀' needs 16 bytes, but its buffer has 8",
        f"{mistake}the dimension 'new' is 9",
        "java.lang.IllegalStateException: the model is closed",
        "42$",
    ]
    assert len(lines) == len(expected), lines
    for line, pattern in zip(lines, expected, strict=True):
        assert re.match(pattern, line), lines


def test_each_isa_goes_to_the_abi_that_it_is_for():
    model = apps.parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    abis = ["android-arm64", "android-armv7", "android-x86_64"]
    made = tiletune.compile_library(
        model, "a.aar", abi=abis, isa=["neon+dotprod", "sse2"], no_fallback=True
    )
    assert [build.abi for build in made.builds] == abis
