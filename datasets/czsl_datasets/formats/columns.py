"""Reads named columns from a table, detecting its header row and its separator."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from czsl_bench import BenchError
from czsl_bench.utils import format_items
from czsl_datasets.formats.sheets import (
    WORKBOOK_SUFFIXES,
    NumberedRow,
    format_cell,
    iter_table_candidates,
)

MAX_ROWS = 5_000_000
_HEADER_SEARCH_ROWS = 100
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f]")

ColumnPatterns = Mapping[str, str]
"""By column name, a regex that matches its header, in lower case and without punctuation."""

IMAGE_COLUMN = {
    "image": r"(image|img|photo|picture)s?(file|path|name|filename)?|file(name|path)?|path"
}
SPLIT_COLUMN = {"split": r"split|set|subset|partition"}
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SPLIT_BY_CELL = {**SPLIT_NAMES, "": "", "na": "NA"}


def read_columns(path: Path, required: ColumnPatterns) -> list[tuple[int, list[str], str]]:
    """Return each row's number, its `required` cells, and its split ("" if the table has none)."""
    columns, header, lines = _find_table(path, required)
    rows = []
    for number, cells in lines:
        location = f"{path}, row {number}"
        cells += [""] * (len(header) - len(cells))
        texts = [format_cell(cells[column], location) for column in columns]
        if not any(texts) or cells == header:
            continue
        if any(str(cell).strip() for cell in cells[len(header) :]):
            raise BenchError(
                f"{location} has more cells than the header. Quote a cell with a comma."
            )
        for name, text in zip(required, texts, strict=False):
            if not text:
                raise BenchError(f"{location} has no {name}.")
        if control := _CONTROL_CHARACTER.search("".join(texts)):
            raise BenchError(
                f"{location} has a cell of several lines. Is a quotation mark open?"
                if control[0] in "\r\n"
                else f"{location} has the control character {control[0]!r} in a cell."
            )
        text = "".join(texts[len(required) :])
        if (split := _SPLIT_BY_CELL.get(text.lower())) is None:
            raise BenchError(f"{location}: {text[:60]!r} is not train, val, test or NA.")
        rows.append((number, texts[: len(required)], split))
        if len(rows) > MAX_ROWS:
            raise BenchError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
    if not rows:
        raise BenchError(f"{path} has no row of images under its header.")
    if (unsplit := [number for number, _, split in rows if not split]) and len(unsplit) < len(rows):
        raise BenchError(
            f"{path}: these rows have no split, and others do: {format_items(unsplit)}."
        )
    return rows


def _find_table(
    path: Path, required: ColumnPatterns
) -> tuple[list[int], list[Any], Iterator[NumberedRow]]:
    """Return the column indices, the header row, and an iterator over the rows below it."""
    tables = {}
    for name, lines in iter_table_candidates(path):
        for number, cells in islice(lines, _HEADER_SEARCH_ROWS):
            if columns := _match_columns(cells, required, f"{path}, row {number}"):
                tables[name] = columns, cells, lines
                break
    if not tables:
        raise BenchError(
            f"{path} has no header with the columns {', '.join(required)} and optionally split, "
            "separated by commas, semicolons or tabs."
        )
    if len(tables) > 1 and path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise BenchError(f"{path} has several tables, in {format_items(tables)}. Keep one.")
    # A single column parses under any separator, so take the widest header.
    return max(tables.values(), key=lambda table: len(table[1]))


def _match_columns(
    cells: Sequence[Any], required: ColumnPatterns, location: str
) -> list[int] | None:
    headers = [re.sub(r"[\W_]", "", str(cell).lower()) for cell in cells]
    matches = {
        name: [index for index, header in enumerate(headers) if re.fullmatch(pattern, header)]
        for name, pattern in {**required, **SPLIT_COLUMN}.items()
    }
    if not all(matches[name] for name in required):
        return None
    for name, indices in matches.items():
        if len(indices) > 1:
            duplicates = " and ".join(repr(cells[index]) for index in indices)
            raise BenchError(
                f"{location}: {duplicates} could each be the {name}. Rename all but one."
            )
    return [index for indices in matches.values() for index in indices]
