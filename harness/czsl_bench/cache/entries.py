"""The cache is a set of directories, `KIND/NAME`, each with a lock and a descriptive label file.

Only labelled directories are listed or cleared, so a user's files in the cache are never deleted.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from filelock import FileLock, Timeout

from czsl_bench.utils.errors import BenchError, make_unknown_name_error
from czsl_bench.utils.files import get_cache_directory, wrap_write_errors
from czsl_bench.utils.progress import format_bytes, log

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["datasets", "vectors", "features", "words", "scans"]
ENTRY_KINDS: tuple[Kind, ...] = get_args(Kind)
COMPUTED_KINDS: tuple[Kind, ...] = ("features", "words", "scans")
"""The kinds of entry that can be recomputed without a download."""

_LABEL_FILE = ".czsl-bench"


@dataclass(frozen=True)
class CacheEntry:
    kind: Kind
    name: str

    @property
    def directory(self) -> Path:
        return get_cache_directory() / self.kind / self.name

    @property
    def lock_path(self) -> Path:
        return self.directory.with_name(f"{self.name}.lock")

    @contextmanager
    def locked(self, about: str) -> Iterator[Path]:
        """Yield the entry's directory under an exclusive lock. `about` is written to its label."""
        with acquire_lock(self.lock_path, about), wrap_write_errors(self.directory):
            self.directory.mkdir(exist_ok=True)
            (self.directory / _LABEL_FILE).write_text(about, "utf-8", "replace")
            yield self.directory

    def build(self, about: str, fill: Callable[[Path], None]) -> Path:
        """Return the entry's directory. If it is missing, create it atomically with `fill`.

        `fill` may keep files for a retry in the parent of the directory that it is given.
        """
        if self.directory.exists():
            return self.directory
        partial_entry = CacheEntry(self.kind, f"{self.name}.part")
        with partial_entry.locked(f"{about}, unfinished") as work_directory:
            if not self.directory.exists():
                staging = work_directory / "draft"
                try:
                    shutil.rmtree(staging, ignore_errors=True)
                    staging.mkdir()
                    fill(staging)
                    (staging / _LABEL_FILE).write_text(about, "utf-8", "replace")
                    staging.rename(self.directory)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
            shutil.rmtree(work_directory)
        return self.directory


@contextmanager
def acquire_lock(path: Path, about: str) -> Iterator[None]:
    """Hold an exclusive lock on `path`. `about` is logged if another process has it."""
    lock = FileLock(path)
    with wrap_write_errors(path):
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info(f"Waiting for another process, which is preparing {about}")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def reserve_space(required_bytes: int, purpose: str) -> None:
    with wrap_write_errors(get_cache_directory() / _LABEL_FILE):
        free_bytes = shutil.disk_usage(get_cache_directory()).free
    if required_bytes > free_bytes:
        raise BenchError(
            f"{format_bytes(required_bytes)} is needed for {purpose}, and {get_cache_directory()} "
            f"has {format_bytes(free_bytes)} free. Make room (see `czsl-bench cache list`), or set "
            "CZSL_BENCH_CACHE to a directory on another disk."
        )


def list_cache() -> pd.DataFrame:
    """Return one row per cache entry, with its `name`, `kind`, `bytes` and `content`."""
    return _to_frame(list(map(_describe_entry, _list_entries())))


def clear_cache(*names: str, downloads: bool = False) -> pd.DataFrame:
    """Delete the entries with these names or kinds, and return their rows.

    Without `names`, it deletes all computed entries. `downloads` extends that to every entry.
    """
    entries = _list_entries()
    valid_names = {*ENTRY_KINDS, *(entry.name for entry in entries)}
    for name in set(names) - valid_names:
        raise make_unknown_name_error("cache entry", name, valid_names)
    selected = {*(names or COMPUTED_KINDS), *(ENTRY_KINDS if downloads else ())}
    rows = []
    for entry in (entry for entry in entries if {entry.kind, entry.name} & selected):
        try:
            with FileLock(entry.lock_path).acquire(timeout=0):
                rows.append(_describe_entry(entry))
                _remove_entry(entry)
        except Timeout:
            log.warning(f"Kept {entry.name}, which another process is writing.")
    return _to_frame(rows)


def _remove_entry(entry: CacheEntry) -> None:
    """Delete an entry. It is renamed first, so that an interruption leaves no partial entry."""
    renamed = entry.directory.with_name(f"{entry.name}.removing-{os.getpid()}")
    entry.directory.rename(renamed)
    for path in sorted(renamed.iterdir(), key=lambda path: path.name == _LABEL_FILE):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    renamed.rmdir()


def _list_entries() -> list[CacheEntry]:
    return [
        CacheEntry(kind, label.parent.name)
        for kind in ENTRY_KINDS
        for label in sorted(get_cache_directory().glob(f"{kind}/*/{_LABEL_FILE}"))
        if not label.parent.is_symlink()
    ]


def _describe_entry(entry: CacheEntry) -> tuple[str, str, int, str]:
    size, description = 0, ""
    with suppress(FileNotFoundError):  # Another process has just finished or cleared it.
        description = (entry.directory / _LABEL_FILE).read_text("utf-8")
        size = sum(path.lstat().st_size for path in entry.directory.rglob("*") if not path.is_dir())
    return entry.name, entry.kind, size, description


def _to_frame(rows: list[tuple[str, str, int, str]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows, columns=["name", "kind", "bytes", "content"])
