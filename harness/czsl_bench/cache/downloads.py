"""Downloads and extracts the archives of a `Download`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from czsl_bench.cache.archives import InvalidArchiveError, extract_archive
from czsl_bench.cache.entries import CacheEntry, reserve_space
from czsl_bench.plugins.specs import Archive, Download
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import atomic_write, get_cache_directory
from czsl_bench.utils.progress import format_bytes, log, show_progress_bar


def is_fetched(download: Download) -> bool:
    return CacheEntry(download.kind, download.name).directory.exists()


def fetch(download: Download, verify: Callable[[Path], object] = lambda path: None) -> Path:
    """Return the extracted directory. It is discarded if `verify` raises `BenchError` on it."""

    def populate(staging: Path) -> None:
        files = {archive: _locate_archive(archive, staging.parent) for archive in download.archives}
        missing = [archive for archive, file in files.items() if not file.exists()]
        size = sum(archive.size for archive in missing)
        reserve_space(size + download.unpacked, download.name)
        log.info(
            f"Fetching {download.name}: {format_bytes(size)} to download, and up to "
            f"{format_bytes(download.unpacked)} unpacked in {get_cache_directory()}\n"
            f"Terms: {download.terms}"
        )
        for archive, file in files.items():
            try:
                if archive in missing:
                    _download_archive(archive, file)
                extract_archive(file, archive, staging)
            except InvalidArchiveError as error:
                raise _reject_files(
                    download, {archive: file}, staging.parent, str(error)
                ) from error
        try:
            verify(staging)
        except BenchError as error:
            reason = f"does not hold {download.name}: {str(error).rstrip('.')}"
            raise _reject_files(download, files, staging.parent, reason) from error

    entry = CacheEntry(download.kind, download.name)
    return entry.build(f"the download of {download.name}", populate)


def _get_url(archive: Archive) -> str:
    mirror = os.environ.get("CZSL_BENCH_MIRROR")
    return f"{mirror.rstrip('/')}/{archive.file_name}" if mirror else archive.url


def _get_manual_path(archive: Archive) -> Path:
    return get_cache_directory() / "downloads" / archive.file_name


def _locate_archive(archive: Archive, work_directory: Path) -> Path:
    """Return the user's copy of `archive` if there is one, else the path to download it to."""
    user_files = [_get_manual_path(archive), Path(_get_url(archive)).expanduser()]
    return next((file for file in user_files if file.is_file()), work_directory / archive.file_name)


def _reject_files(
    download: Download, files: dict[Archive, Path], work_directory: Path, reason: str
) -> BenchError:
    """Delete the downloaded `files`, never the user's copies, and return the error to raise."""
    origins = []
    for archive, file in files.items():
        if file.parent == work_directory:
            file.unlink(missing_ok=True)
        origins.append(_get_url(archive) if file.parent == work_directory else str(file))
    manual_paths = " and ".join(str(_get_manual_path(archive)) for archive in files)
    return BenchError(
        f"Cannot fetch {download.name}: {' with '.join(origins)} {reason}. Try again, set "
        f"CZSL_BENCH_MIRROR to another address, or get it by hand and put it at {manual_paths}."
    )


def _download_archive(archive: Archive, file: Path) -> None:
    import pooch
    from requests import HTTPError, RequestException
    from requests.exceptions import ChunkedEncodingError

    downloader = pooch.HTTPDownloader(chunk_size=1 << 18, timeout=60)
    title = f"Downloading {archive.file_name}"
    with atomic_write(file) as output, show_progress_bar(title, archive.size) as advance:
        writer = _LimitedWriter(output, advance, archive.size + archive.unpacked)
        try:
            downloader(_get_url(archive), writer, None)
        except HTTPError as error:
            raise InvalidArchiveError(f"answered {str(error).partition(' for url')[0]}") from error
        except ChunkedEncodingError as error:
            raise InvalidArchiveError(f"was cut off after {format_bytes(output.tell())}") from error
        except RequestException as error:
            raise InvalidArchiveError(f"could not be reached ({type(error).__name__})") from error


@dataclass
class _LimitedWriter:
    """A file wrapper that advances a progress bar, and raises beyond `limit` bytes."""

    file: BinaryIO
    advance: Callable[[int], None]
    limit: int

    def write(self, chunk: bytes) -> None:
        self.advance(self.file.write(chunk))
        if self.file.tell() > self.limit:
            raise InvalidArchiveError(f"is larger than {format_bytes(self.limit)}")

    def flush(self) -> None:
        self.file.flush()
