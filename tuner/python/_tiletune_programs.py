"""What the commands that pip installs run. It is outside the package, which is slower to import."""

import importlib.util
import os
import signal
import sys


def tiletune() -> None:
    offer_clang()
    _become("tiletune")


def agent() -> None:
    _become("tiletune-agent")


def offer_clang() -> None:
    """Tells tiletune where `pip install ziglang` has put a Clang, for kernels in C."""
    zig = importlib.util.find_spec("ziglang")
    if zig and zig.origin:
        os.environ["TILETUNE_ZIG_FOLDER"] = os.path.dirname(zig.origin)


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "tiletune", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])
