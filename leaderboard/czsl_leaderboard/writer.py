"""Writes a site into a directory that may contain unrelated files."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from czsl_bench import BenchError
from czsl_bench.utils import atomic_write, format_items, wrap_write_errors

MANIFEST = ".czsl-bench-site"
_SITE_PATH = re.compile(r"(runs/|static/)?[a-z0-9][a-z0-9.-]*")


def write_site(directory: Path, pages: Mapping[str, Callable[[], bytes]]) -> None:
    """Write `pages`. Only files in the previous build's manifest are overwritten or removed."""
    manifest = directory / MANIFEST
    listed = manifest.read_text("utf-8").split() if manifest.exists() else []
    previous = set(filter(_SITE_PATH.fullmatch, listed))
    if conflicts := [
        name for name in pages if name not in previous and (directory / name).exists()
    ]:
        raise BenchError(
            f"{directory} has files that czsl-bench did not write: {format_items(conflicts)}. "
            "Choose another --out."
        )
    # Before the pages, so that the manifest covers the files of an interrupted build.
    _write_manifest(manifest, previous | pages.keys())
    for name, render in pages.items():
        with wrap_write_errors(path := directory / name):
            path.write_bytes(render())
    for name in previous - pages.keys():
        (directory / name).unlink(missing_ok=True)
    _write_manifest(manifest, set(pages))


def _write_manifest(manifest: Path, names: set[str]) -> None:
    with atomic_write(manifest) as file:
        file.write("".join(f"{name}\n" for name in sorted(names)).encode())
