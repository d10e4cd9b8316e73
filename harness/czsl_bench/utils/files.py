"""Storage directories, atomic writes and fingerprints."""

import hashlib
import json
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from czsl_bench.utils.errors import BenchError

UNPORTABLE_CHARACTERS = re.compile(r'[\x00-\x1f\\:*?"<>|]')
"""The path characters that some file systems reject."""

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


def get_results_directory() -> Path:
    """Return the directory of the database, the checkpoints and the site."""
    return Path(os.environ.get("CZSL_BENCH_HOME") or "czsl-results").expanduser()


def get_cache_directory() -> Path:
    """Return the directory of everything that can be recomputed or downloaded again."""
    directory = os.environ.get("CZSL_BENCH_CACHE") or platformdirs.user_cache_dir("czsl-bench")
    return Path(directory).expanduser()


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` as a `BenchError` that names `path`, which a full-disk error omits."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise BenchError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that atomically replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with wrap_write_errors(path):
        try:
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def escape_formula(value: object) -> object:
    """Escape text that a spreadsheet would run as a formula, also after a cell separator."""
    return (
        re.sub(r"(^|[;\t\r\n])(?=\s*[=+\-@])", r"\1'", value) if isinstance(value, str) else value
    )


def compute_fingerprint(*values: object) -> str:
    """Return a short hash of JSON-serialisable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def get_file_state(path: str | Path) -> str:
    """Return a string that changes when the file is modified or replaced; "" if it is missing."""
    try:
        status = os.stat(path)
    except FileNotFoundError, NotADirectoryError, ValueError:
        return ""
    signature = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return signature if stat.S_ISREG(status.st_mode) else ""
