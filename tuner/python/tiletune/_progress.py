"""What a job says on stderr while it runs."""

import shutil
import sys
import time


class Progress:
    """One line that is redrawn in a terminal or a notebook. Elsewhere, a line now and then."""

    def __init__(self) -> None:
        self._is_live = "ipykernel" in sys.modules or (
            sys.stderr is not None and sys.stderr.isatty()
        )
        self._period = 0.1 if self._is_live else 2.0
        self._due = time.monotonic() + self._period
        self._by_device: dict[str, str] = {}
        self._shown = ""

    def set(self, device: str, text: str) -> None:
        self._by_device[device] = f"{device}: {text}" if device and text else text

    def draw(self) -> None:
        text = "; ".join(filter(None, self._by_device.values()))
        if self._is_live:
            # A line that wraps could not be redrawn.
            text = text[: shutil.get_terminal_size((120, 0)).columns - 1]
        if text == self._shown or time.monotonic() < self._due:
            return
        if self._is_live:
            _write(f"\r{text:{len(self._shown)}}")
        elif text:
            _write(f"{text}\n")
        self._shown = text
        self._due = time.monotonic() + self._period

    def clear(self) -> None:
        if self._is_live and self._shown:
            _write(f"\r{'':{len(self._shown)}}\r")
            self._shown = ""

    def note(self, text: str) -> None:
        self.clear()
        _write(f"{text}\n")


def _write(text: str) -> None:
    if sys.stderr is not None:
        print(text, end="", file=sys.stderr, flush=True)
