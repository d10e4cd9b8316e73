"""Readers of word vector files. Each yields the words for which `is_needed` is true."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from czsl_bench import BenchError, Vectors

_MAX_LINE_LENGTH = 1 << 20
_HEADER = re.compile(r"\s*(\d+)\s+(\d+)\s*")

Entries = Iterator[tuple[str, Vectors, str]]
"""A word, its vector, and its location in the file (for error messages)."""


def read_vectors(path: Path, is_needed: Callable[[str], bool]) -> Entries:
    """Read word2vec's binary format if `path` ends in `.bin`, else text. Either may be `.gz`."""
    name = path.name.lower()
    opener: Any = gzip.open if name.endswith(".gz") else open
    try:
        if name.removesuffix(".gz").endswith(".bin"):
            with opener(path, "rb") as file:
                yield from _read_binary(file, path, is_needed)
        else:
            with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                yield from _read_text(file, path, is_needed)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BenchError(f"{path} is truncated or damaged: {error}.") from error


def _read_text(file: IO[str], path: Path, is_needed: Callable[[str], bool]) -> Entries:
    """Read GloVe text, or word2vec and fastText text, which start with a header of two counts."""
    for number, line in enumerate(iter(partial(file.readline, _MAX_LINE_LENGTH), ""), 1):
        if len(line) == _MAX_LINE_LENGTH:
            raise BenchError(f"{path}, line {number}, is too long to be a word and its vector.")
        word, *rest = line.split(maxsplit=1) or [""]
        if is_needed(word) and not (number == 1 and _HEADER.fullmatch(line)):
            try:
                yield word, np.array("".join(rest).split(), np.float32), f"line {number}"
            except ValueError as error:
                raise BenchError(f"{path}, line {number}: {error}.") from None


def _read_binary(file: IO[bytes], path: Path, is_needed: Callable[[str], bool]) -> Entries:
    """After the header, each word is followed by a space and its float32 values."""
    header = _HEADER.fullmatch(file.readline(64).decode("latin-1"))
    if header is None or not 0 < 8 * int(header[2]) < _MAX_LINE_LENGTH:
        raise BenchError(
            f"{path} is not in word2vec's binary format. Of fastText, take the .vec file."
        )
    byte_count, buffer, start = 4 * int(header[2]), b"", 0
    for number in range(1, int(header[1]) + 1):
        if len(buffer) - start < _MAX_LINE_LENGTH:
            buffer, start = buffer[start:] + file.read(4 * _MAX_LINE_LENGTH), 0
        space = buffer.find(b" ", start)
        if space < 0 or space + byte_count >= len(buffer):
            raise BenchError(f"{path} is truncated or damaged at word {number:,}.")
        word, start = buffer[start:space].decode("utf-8", "replace").strip(), space + 1 + byte_count
        if is_needed(word):
            yield word, np.frombuffer(buffer[space + 1 : start], "<f4"), f"word {number}"
