"""Shows the library's log on standard error: a live bar on a terminal, and plain lines elsewhere."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from dask.utils import format_bytes, format_time

from dwkmeans.execution.progress import Progress

LINE_SECONDS = 10


class _Display(logging.Handler):
    def __init__(self, clean: Callable[[str], str], bar: Any) -> None:
        super().__init__()
        self._clean, self._bar = clean, bar
        self._number, self._started, self._shown = 0, 0.0, 0.0
        self._is_running = False

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self._advance(progress)
        elif record.levelno >= logging.INFO:
            self._print("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage())

    def _advance(self, progress: Progress) -> None:
        now = time.monotonic()
        if not self._is_running:
            self._number, self._started, self._shown, self._is_running = self._number + 1, now, now, True
        elapsed, share = max(now - self._started, 1e-6), progress.done / progress.blocks
        title = f"Pass {self._number} ({progress.title.lower()})"
        parts = [f"{progress.done:,}/{progress.blocks:,} blocks"]
        if share and progress.nbytes:
            parts.append(f"{format_bytes(int(progress.nbytes * share / elapsed))}/s")
        if share:
            parts.append(format_time(elapsed) if share == 1 else f"{format_time(elapsed / share - elapsed)} left")
        if self._bar:
            self._bar.update(
                self._bar.task_ids[0], description=title, completed=share, detail=", ".join(parts), visible=share < 1
            )
        if share == 1 or (not self._bar and now - self._shown > LINE_SECONDS):
            self._print(f"{title}: {', '.join(parts)}")
            self._shown, self._is_running = now, share < 1

    def _print(self, line: str) -> None:
        print(self._clean(line), file=sys.stderr, flush=True)


@contextlib.contextmanager
def showing_progress(clean: Callable[[str], str], *, quiet: bool) -> Iterator[None]:
    """`clean` takes the secrets out of a line."""
    logger = logging.getLogger("dwkmeans")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it remarks on its font cache
    with _bar() if sys.stderr.isatty() and not quiet else contextlib.nullcontext() as bar:
        logger.addHandler(display := _Display(clean, bar))
        logger.setLevel(logging.WARNING if quiet else logging.DEBUG)
        try:
            yield
        finally:
            logger.removeHandler(display)
            logger.setLevel(logging.NOTSET)


def _bar() -> Any:
    from rich import console, progress

    columns = ("{task.description}", progress.BarColumn(20), "{task.fields[detail]}")
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1, detail="", visible=False)
    return bar
