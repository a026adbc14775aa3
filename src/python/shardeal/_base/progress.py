"""Progress bars on stderr, in the program's form."""

import contextlib
import os
import sys
import time

_CLEAR_LINE = "\r\033[K"
_BAR_WIDTH = 20
_SLOW_SECONDS = 2.0


def _duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{int(seconds) // 3600}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:.{(value < 99.95) + (value < 9.995)}f} {unit}"


class Bar:
    """On a terminal it is redrawn in place. In a log it is a line now and then."""

    def __init__(self, *, shows_progress: bool) -> None:
        self.shows_progress = shows_progress
        is_terminal = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
        self._clear = _CLEAR_LINE if is_terminal else ""
        self._started = time.monotonic()
        self._next_drawing = self._pause(0)

    def _pause(self, elapsed: float) -> float:
        """In a log the pauses grow, so that a long job doesn't fill it."""
        return 0.1 if self._clear else min(max(elapsed / 2, 2), 60)

    def progress(self, stage: str, share: float) -> None:
        """A share of 1 ends the stage, and starts the clock for the next."""
        elapsed, is_last = time.monotonic() - self._started, share >= 1
        if not self.shows_progress or (elapsed < self._next_drawing and not is_last):
            return
        bar = f"[{'#' * int(share * _BAR_WIDTH):{_BAR_WIDTH}}] {int(share * 100):3}%"
        if is_last:
            line = f"{stage} {bar} in {_duration(elapsed)}"
            self._started, elapsed = time.monotonic(), 0
        else:
            line = f"{stage} {bar}, {_duration(elapsed / share - elapsed)} left"
        end = "\n" if is_last or not self._clear else ""
        print(self._clear + line, end=end, file=sys.stderr, flush=True)
        self._next_drawing = elapsed + self._pause(elapsed)


class SlowPasses:
    """Follows the library's passes over the data, and shows those that take a while."""

    def __init__(self) -> None:
        self._pass: tuple[Bar, float] | None = None  # with the time from which it is shown

    def __call__(self, name: str, share: float) -> None:
        with contextlib.suppress(AttributeError, OSError, ValueError):  # stderr may be gone
            bar, due = self._pass or (Bar(shows_progress=True), time.monotonic() + _SLOW_SECONDS)
            self._pass = (bar, due) if share < 1 else None
            if time.monotonic() >= due:
                bar.progress(name, share)
