"""The wheels, and an install from a git URL, work in clean environments outside the checkout.

Words after the program choose among the cases.
"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[2]
PACKAGES = ROOT / "build/packages"
PROGRAM = pathlib.Path(sys.argv[1]).resolve()
MODEL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1,2,3,4}> { y = MatMul(x, w) }"""
RUN = "import tiletune; print(tiletune.Session('m.ttpkg').run({'x': [[1, 1]]})['y'])"
# What manylinux lets a wheel take from the system.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|z|gcc_s|stdc\+\+))\.so")


def run(*words):
    return subprocess.check_output([*map(str, words)], text=True)


def environment(*requirements):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", *requirements)
    return pathlib.Path("env/bin").resolve()


def audited(pattern):
    (wheel,) = PACKAGES.glob(pattern)
    said = " ".join(run(ROOT / "build/wheel-tools/bin/auditwheel", "show", wheel).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_', said)[1]) <= 35, said
    print(f"  {wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
    return wheel


def compile_model(program):
    import onnx

    onnx.save(onnx.parser.parse_model(MODEL), "m.onnx")
    run(program, "model", "compile", "m.onnx", "-o", "m.ttpkg")


def tune_and_run(programs):
    assert "GFLOP/s" in run(programs / "tiletune", "tune", "dense:m=4,n=8,k=8", "--trials", "2")
    compile_model(programs / "tiletune")
    assert run(programs / "python", "-c", RUN) == "[[4. 6.]]\n"


def whole():
    wheel = audited("tiletune-*.whl")
    assert wheel.stat().st_size < 120e6
    programs = environment(wheel, "--requirement", ROOT / "tests/requirements.txt")
    tune_and_run(programs)
    (prefix,) = programs.parent.glob("lib/*/site-packages/tiletune")
    for path in re.findall(
        r"=> (\S+)", run("ldd", *prefix.glob("bin/*"), *prefix.glob("lib/*.so"))
    ):
        assert path.startswith(str(programs.parent)) or SYSTEM.match(os.path.basename(path)), path
    pytest = [programs / "python", "-B", "-m", "pytest", "-p", "no:cacheprovider", "--quiet"]
    subprocess.run([*pytest, ROOT / "tests/python"], check=True)


def runtime():
    assert audited("tiletune_runtime-*aarch64.whl").stat().st_size < 5e6
    programs = environment(audited("tiletune_runtime-*x86_64.whl"))
    compile_model(PROGRAM)
    assert run(programs / "python", "-c", RUN) == "[[4. 6.]]\n"
    words = [programs / "python", "-c", "import tiletune; tiletune.compile('m.onnx')"]
    assert (
        "install tiletune in its place"
        in subprocess.run(words, capture_output=True, text=True).stderr
    )


def from_git():
    # What is in the working tree, whether or not it has been committed.
    origin = pathlib.Path("origin.git").resolve()
    run("git", "init", "--quiet", "--bare", origin)
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    run(*git, "add", "--all")
    run(*git, "-c", "user.email=", "commit", "--no-gpg-sign", "--no-verify", "-m", "The tree")
    tune_and_run(environment(f"git+file://{origin}"))


for name in ("PYTHONPATH", "TILETUNE_DB", "TILETUNE_AGENTS"):
    os.environ.pop(name, None)
run(ROOT / "deploy/package")
for case in (whole, runtime, from_git):
    if sys.argv[2:] and case.__name__ not in sys.argv[2:]:
        continue
    print(case.__name__, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        case()
