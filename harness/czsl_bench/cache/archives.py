"""Extracts an untrusted archive: regular files only, into one directory, up to a size limit."""

import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import Path
from typing import IO

from czsl_bench.plugins.specs import Archive
from czsl_bench.utils.files import UNPORTABLE_CHARACTERS
from czsl_bench.utils.progress import format_bytes, show_progress_bar

_DISK_BLOCK_BYTES = 4096  # The disk space that even an empty file takes.
_UTF8_FLAG = 0x800
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    BadGzipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
)

_Member = tuple[str, int, Callable[[], IO[bytes] | None]]


class InvalidArchiveError(Exception):
    """The message continues a sentence that starts with the file's name."""


def extract_archive(file: Path, archive: Archive, directory: Path) -> None:
    """Write the members of `file` that match `archive.members` to `directory`."""
    with file.open("rb") as stream:
        if stream.read(512).lstrip(b"\xef\xbb\xbf \r\n\t").startswith((b"<", b"{")):
            raise InvalidArchiveError("is a web page, not an archive")
        try:
            with show_progress_bar(
                f"Unpacking {archive.file_name}", file.stat().st_size
            ) as advance:
                position = 0
                for _ in _write_members(_iter_members(stream, archive), archive, directory):
                    advance(stream.tell() - position)
                    position = stream.tell()
        except _CORRUPTION_ERRORS as error:
            raise InvalidArchiveError(f"is cut short, damaged or no archive ({error})") from error


def _iter_members(stream: IO[bytes], archive: Archive) -> Iterator[_Member]:
    stream.seek(0)
    if archive.file_name.endswith(".zip"):
        with zipfile.ZipFile(stream) as zip_file:
            for info in zip_file.infolist():
                name = info.filename
                if not info.flag_bits & _UTF8_FLAG:  # Unix tools write UTF-8 without the flag.
                    name = name.encode("cp437", "replace").decode("utf-8", "replace")
                if not info.is_dir():
                    yield name, info.file_size, partial(zip_file.open, info)
    else:
        with tarfile.open(fileobj=stream) as tar:
            for member in tar:
                if member.isfile():
                    yield member.name, member.size, partial(tar.extractfile, member)
            while tar.fileobj.read(1 << 20):  # gzip's checksum is at the very end.
                pass


def _write_members(members: Iterator[_Member], archive: Archive, directory: Path) -> Iterator[None]:
    total_bytes = 0
    for name, size, open_member in members:
        if name.startswith("/") or ".." in re.split(r"[/\\]", name):
            raise InvalidArchiveError(f"has a member outside its directory, {name[:80]!r}")
        if match := re.fullmatch(archive.members, name.removeprefix("./")):
            total_bytes += size + _DISK_BLOCK_BYTES
            if total_bytes > archive.unpacked:
                raise InvalidArchiveError(f"unpacks to more than {format_bytes(archive.unpacked)}")
            target = os.path.join(directory, UNPORTABLE_CHARACTERS.sub("_", match[1]).lstrip("/"))
            os.makedirs(os.path.dirname(target), exist_ok=True)
            source = open_member()
            assert source is not None
            with source, open(target, "wb") as output:
                shutil.copyfileobj(source, output)
            yield
    if not total_bytes:
        raise InvalidArchiveError("is another archive: it holds none of the expected files")
