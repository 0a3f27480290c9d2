"""The tutorials run as they stand in the manual, and its links lead somewhere."""

import functools
import os
import pathlib
import re
import subprocess
import zipfile

import onnx

import tiletune

ROOT = pathlib.Path(__file__).resolve().parents[2]


def blocks(page, language, section=""):
    text = (ROOT / "docs/tutorials" / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def shell(script):
    variables = {**os.environ, "PATH": f"{tiletune.PREFIX / 'bin'}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-ec", script], env=variables, text=True)


def test_the_kernel_tutorial_prints_its_result():
    pathlib.Path("main.c").write_text(blocks("kernel.md", "c"))
    assert shell(blocks("kernel.md", "sh")).endswith("\n42\n")


def test_the_guide_to_own_kernels_exports_its_winner():
    guide = functools.partial(blocks, "../how-to/own-kernels.md", section="A function in C")
    pathlib.Path("scale.c").write_text(guide("c"))
    pathlib.Path("scale.toml").write_text(guide("toml"))
    shell(guide("sh"))
    lanes = tiletune.best("scale.toml")[0].config.split(",")[0].replace("=", " ")
    assert f"#define {lanes}\n" in pathlib.Path("out/scale_defines.h").read_text()


def test_the_phone_tutorial_classifies_a_frame(graph, phone):
    # Each class is a colour, and its score is how much of that there is.
    model = graph("""(float[1,3,16,16] image) => (float[1,3] scores)
        <float[3,3] same = {1,0,0, 0,1,0, 0,0,1}> {
        a = GlobalAveragePool(image)  b = Flatten(a)  scores = Gemm(b, same) }""")
    onnx.save(model, "model.onnx")
    # Green in the middle square, and red on both sides of it.
    y, uv = b"\x4c" * 80 + b"\x96" * 480 + b"\x4c" * 80, b"\x55\xff" * 40
    pathlib.Path("frame.nv12").write_bytes(y * 480 + (uv + b"\x2c\x15" * 240 + uv) * 240)
    assert "pixel-8/cpu" in shell(blocks("phone.md", "sh"))
    assert "Where the time goes" in pathlib.Path("profile.html").read_text()
    assert "jni/arm64-v8a/libcamera.so" in zipfile.ZipFile("camera.aar").namelist()

    # With no phone, the app is a program for Linux on the same processor.
    app = ROOT / "docs/examples/camera.c"
    folders = [tiletune.PREFIX / "lib/tiletune/agents/aarch64", ROOT / "build/agents/aarch64"]
    runtime = next(filter(os.path.exists, folders))
    link = ["-I", ROOT / "agent/runtime", "-L", runtime, "-ltiletune_runtime"]
    subprocess.run(["aarch64-linux-gnu-gcc", app, *link, f"-Wl,-rpath,{runtime}"], check=True)
    emulator = "qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu"
    # (1 - 0.456) / 0.224.
    assert "class 1 scores 2.43," in shell(f"{emulator} a.out camera.ttpkg frame.nv12 640 480")


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, (page, path, anchor)
