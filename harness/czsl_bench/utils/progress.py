"""Progress bars and log messages, all on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

log = logging.getLogger("czsl_bench")
LOG_INTERVAL_SECONDS = 30

# In a notebook, rich would make a widget of every bar and a cell output of every line.
console = Console(
    stderr=True, force_jupyter=False, markup=False, highlight=False, emoji=False, soft_wrap=True
)


_progress = Progress(console=console, transient=True, redirect_stdout=False, refresh_per_second=2)


@contextmanager
def show_progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield the function that advances a bar. Bars may be nested.

    A notebook or a log file gets a line every `LOG_INTERVAL_SECONDS` instead.
    """
    done, logged_at, has_terminal = 0, time.monotonic(), console.file.isatty()

    def advance(amount: int) -> None:
        nonlocal done, logged_at
        _progress.advance(task, amount)
        done += amount
        if not has_terminal and time.monotonic() - logged_at >= LOG_INTERVAL_SECONDS:
            log.info(f"{title}: {done:,} of {total:,}")
            logged_at = time.monotonic()

    with _progress if has_terminal and not _progress.tasks else nullcontext():
        task = _progress.add_task(title, total=total)
        try:
            yield advance
        finally:
            _progress.remove_task(task)


@contextmanager
def show_progress() -> Iterator[None]:
    """Print `log`'s messages within the block, unless the caller has configured it."""
    with ExitStack() as stack:
        if not (log.level or log.handlers or log.isEnabledFor(logging.INFO)):
            stack.callback(log.removeHandler, handler := ConsoleHandler())
            stack.callback(log.setLevel, logging.NOTSET)
            stack.callback(setattr, log, "propagate", log.propagate)
            log.addHandler(handler)
            log.setLevel(logging.INFO)
            log.propagate = False
        yield


@contextmanager
def disable_logging(condition: bool = True) -> Iterator[None]:
    """Disable `log` within the block if `condition` is true."""
    was_disabled, log.disabled = log.disabled, log.disabled or condition
    try:
        yield
    finally:
        log.disabled = was_disabled


class DurationEstimator:
    """Estimates a job's duration from its first batches, excluding one warm-up batch."""

    WINDOW = 1.0

    def __init__(self, total: int) -> None:
        self.total, self._done = total, 0
        self._start: float | None = None
        self.seconds: float | None = None
        """The estimated duration of the whole job, once `WINDOW` seconds have been timed."""

    def advance(self, amount: int) -> float | None:
        """Count `amount` as done. Return `seconds` from the call that sets it, else None."""
        now = time.perf_counter()
        if self._start is None:
            self._start = now
        elif self.seconds is None:
            self._done += amount
            if now - self._start >= self.WINDOW:
                self.seconds = (now - self._start) / self._done * self.total
                return self.seconds
        return None


def format_bytes(count: int) -> str:
    return decimal(int(count))


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in {"days": 86400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:.0f} s"


class ConsoleHandler(logging.Handler):
    """Prints log messages above any running bar."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())
