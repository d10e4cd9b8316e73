"""Resolves listed image paths whose spelling on disk differs in case, encoding or symbols."""

import html
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from czsl_bench.utils import UNPORTABLE_CHARACTERS

type Normaliser = Callable[[str], str]

# Apostrophes, trademark signs and their replacements; also ® as a sanitised HTML entity, and as
# UTF-8 decoded as Windows-1252. Other punctuation (C++, 1.5, 1_2) distinguishes names.
_SYMBOLS = re.compile(r"[&_][#_]174[;_]|â®|['’`´®™©\ufffd]|(?<!\d)_|_(?!\d)")


def find_files(directory: Path, names: Sequence[str]) -> list[str | None]:
    """Return each name's path as spelled under `directory`; None if it is missing or ambiguous."""

    @cache
    def list_entries(parent: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(os.path.join(directory, parent)))
        except OSError, ValueError:
            return frozenset()

    @cache
    def index_names(parent: str, normalise: Normaliser) -> Mapping[str, str]:
        keys = {name: normalise(name) for name in list_entries(parent)}
        counts = Counter(keys.values())
        return {key: name for name, key in keys.items() if counts[key] == 1}

    @cache
    def find_directory(path: str) -> str | None:
        """Return the on-disk spelling of `path`. Both end with a slash."""
        if os.path.isdir(os.path.join(directory, path)):
            return path
        match = find_path(path[:-1], (_normalise_filename, _strip_symbols)) if path[:-1] else None
        return match and f"{match}/"

    def find_path(
        path: str, normalisers: Sequence[Normaliser] = (_normalise_filename,)
    ) -> str | None:
        head, slash, name = path.rpartition("/")
        if (parent := find_directory(head + slash)) is None:
            return None
        if name in list_entries(parent):
            return parent + name
        for normalise in normalisers:
            if match := index_names(parent, normalise).get(normalise(name)):
                return parent + match
        return None

    matches = list(map(find_path, names))
    # A file that several distinct names resolve to belongs only to an exact match.
    name_counts = Counter(file for file, _ in set(zip(matches, names, strict=True)))
    return [
        file if file == name or name_counts[file] == 1 else None
        for name, file in zip(names, matches, strict=True)
    ]


def locate_images(root: Path, names_by_directory: Mapping[str, Sequence[str]]) -> list[str]:
    """Return each image's path relative to `root`, in the first directory that contains it.

    A missing image gets its path in the first directory of `names_by_directory`.
    """
    default_directory, names = next(iter(names_by_directory.items()))
    files, pending = [f"{default_directory}/{name}" for name in names], list(range(len(names)))
    for directory, names in names_by_directory.items():
        if pending and (root / directory).is_dir():
            matches = find_files(root / directory, [names[index] for index in pending])
            for index, file in zip(pending, matches, strict=True):
                if file:
                    files[index] = f"{directory}/{file}"
            pending = [index for index, file in zip(pending, matches, strict=True) if not file]
    return files


def find_images(directory: Path, names: Sequence[str]) -> list[tuple[str, str]]:
    """Return each image's id and path. An id omits the user's parent directories, for privacy."""
    names = [name.replace("\\", "/") for name in names]
    matches = {"": find_files(directory, names)}
    if None in matches[""]:
        matches["images/"] = find_files(directory / "images", names)
    prefix = min(matches, key=lambda prefix: matches[prefix].count(None))
    ids = [match or name for name, match in zip(names, matches[prefix], strict=True)]
    files = [os.path.join(prefix, name) for name in ids]
    if any(os.path.isabs(name) or "./" in name for name in ids):
        full_paths = [os.path.normpath(os.path.join(directory, file)) for file in files]
        start = len(os.path.join(os.path.commonpath(list(map(os.path.dirname, full_paths))), ""))
        ids = [file[start:].replace(os.sep, "/") for file in full_paths]
    return list(zip(ids, files, strict=True))


def _normalise_filename(name: str) -> str:
    folded = unicodedata.normalize("NFC", unquote(name)).casefold().rstrip(". ")
    return UNPORTABLE_CHARACTERS.sub("_", folded).replace(" ", "_")


def _strip_symbols(name: str) -> str:
    """For directories: `Levi's&#174; Shoes`, `Levi's® Shoes` and `Levis Shoes` are equal."""
    return _SYMBOLS.sub("", _normalise_filename(html.unescape(unquote(name))))
