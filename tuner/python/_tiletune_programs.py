"""What the commands that pip installs run. It is outside the package, which is slower to import."""

import os
import signal
import sys


def tiletune() -> None:
    _become("tiletune")


def agent() -> None:
    _become("tiletune-agent")


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "tiletune", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])
